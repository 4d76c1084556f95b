"""Measure Rootcase's speed on generated data."""

import os
from statistics import median
from typing import Annotated, Any

import typer

from rootcase.cases.wording import count
from rootcase.scenarios.benchmark import Measurement, Ratio, Result, run_benchmarks
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation


@command(without=["project"])
def main(
    run: Invocation,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this benchmark. May be repeated.")
    ] = None,
) -> None:
    out = run.out
    results = []
    for result in run_benchmarks(
        only or (), lambda name: out.progress("bench", f"Setting up and running {name}.")
    ):
        out.progress("bench", _verdict(result.measurement))
        results.append(result)
    out.answer({"benchmarks": [_summary(result) for result in results], "cores": os.cpu_count()})
    with out.page() as page:
        for result in results:
            measured = result.measurement
            page.heading(f"{result.name}: {measured.what}")
            page.say(_verdict(measured), "green" if measured.met else "red")
            for limit, held in measured.limits.items() if isinstance(measured, Ratio) else ():
                page.bullet(f"{limit}: {'yes' if held else 'no'}")
            for name, figure in measured.figures.items():
                page.bullet(f"{name.replace('_', ' ')}: {figure:,}")
            if result.load_average is not None:
                page.bullet(
                    f"load average: {result.load_average:.1f}, on {count(os.cpu_count() or 1, 'core')}"
                )


def _verdict(measured: Measurement | Ratio) -> str:
    outcome = "met" if measured.met else "missed"
    if isinstance(measured, Ratio):
        return (
            f"{measured.seconds:.2f} s, against {measured.against_seconds:.2f} s for {measured.against}: "
            f"{measured.ratio:.2f} times. The target of at most {measured.at_most:.3g} is {outcome}."
        )
    return (
        f"{median(measured.runs):.3f} s, the median of {count(len(measured.runs), 'run')}. "
        f"The slowest took {max(measured.runs):.3f} s. "
        f"The target of {measured.target_seconds} s is {outcome}."
    )


def _summary(result: Result) -> dict[str, Any]:
    measured = result.measurement
    times: dict[str, Any]
    if isinstance(measured, Ratio):
        times = {
            "seconds": round(measured.seconds, 4),
            "against": measured.against,
            "against_seconds": round(measured.against_seconds, 4),
            "ratio": round(measured.ratio, 3),
            "target_ratio": round(measured.at_most, 3),
            "limits": measured.limits,
        }
    else:
        times = {
            "seconds": round(median(measured.runs), 4),
            "worst_seconds": round(max(measured.runs), 4),
            "runs": len(measured.runs),
            "target_seconds": measured.target_seconds,
        }
    return {
        "name": result.name,
        "what": measured.what,
        **times,
        "met": measured.met,
        "load_average": result.load_average,
        **measured.figures,
    }
