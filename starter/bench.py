"""`rootcase bench`: runs the benchmarks and prints their figures."""

import os
from collections.abc import Sequence
from statistics import median
from typing import Any

from rootcase.cases.wording import count
from rootcase.scenarios.benchmark import Result, run_benchmarks
from rootcase.starter.output import Output


def bench(out: Output, only: Sequence[str]) -> None:
    results = list(
        run_benchmarks(only, lambda name: out.progress("bench", f"Setting up and running {name}."))
    )
    summaries = [_summary(result) for result in results]
    out.answer({"benchmarks": summaries, "cores": os.cpu_count()})
    with out.page() as page:
        for result, summary in zip(results, summaries, strict=True):
            page.heading(f"{result.name}: {result.measurement.what}")
            page.say(
                f"{summary['seconds']:.3f} s, the median of {count(summary['runs'], 'run')}. "
                f"The slowest took {summary['worst_seconds']:.3f} s. "
                f"The target of {summary['target_seconds']} s is {'met' if summary['met'] else 'missed'}.",
                "green" if summary["met"] else "red",
            )
            for name, figure in result.measurement.figures.items():
                page.bullet(f"{name.replace('_', ' ')}: {figure:,}")
            if result.load_average is not None:
                page.bullet(
                    f"load average: {result.load_average:.1f}, on {count(os.cpu_count() or 1, 'core')}"
                )


def _summary(result: Result) -> dict[str, Any]:
    measured = result.measurement
    return {
        "name": result.name,
        "seconds": round(median(measured.runs), 4),
        "worst_seconds": round(max(measured.runs), 4),
        "runs": len(measured.runs),
        "target_seconds": measured.target_seconds,
        "met": median(measured.runs) < measured.target_seconds,
        "load_average": result.load_average,
        **measured.figures,
    }
