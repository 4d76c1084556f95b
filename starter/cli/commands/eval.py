"""Inject faults into a project's copy, and measure how many are found."""

from pathlib import Path
from typing import Annotated

import typer

from rootcase.scenarios.evaluation.run import Plan
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import WELL, Invocation
from rootcase.starter.cli.output.scores.incidents import injected, quiet, staged
from rootcase.starter.cli.output.scores.investigator import investigated
from rootcase.starter.cli.output.scores.patrol import simulated
from rootcase.starter.cli.output.scores.postgres import compared


@command()
def main(
    run: Invocation,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A dbt project to copy. By default, the bundled two.")
    ] = None,
    incidents: Annotated[
        int | None, typer.Option(min=1, max=10_000, metavar="N", help="How many in all. By default, 160.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same faults.")] = 1,
    kind: Annotated[
        list[str] | None, typer.Option("--kind", metavar="KIND", help="Only this kind. May be repeated.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this incident. May be repeated.")
    ] = None,
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep and reuse incidents here.")] = None,
    relearn: Annotated[
        bool, typer.Option("--relearn", help="Record the kept baselines again, which discards their cases.")
    ] = False,
    with_baseline: Annotated[
        bool | None, typer.Option("--baseline/--no-baseline", help="Score one way. By default, both.")
    ] = None,
    stage_only: Annotated[bool, typer.Option("--stage-only", help="Fill --keep, and score nothing.")] = False,
    score_only: Annotated[
        bool, typer.Option("--score-only", help="Score what --keep holds, and stage nothing.")
    ] = False,
    investigator: Annotated[
        bool, typer.Option("--investigator", help="Measure the configured model on what stays unexplained.")
    ] = False,
    jobs: Annotated[int, typer.Option(min=1, max=64, metavar="N", help="Incidents at a time.")] = 1,
    healthy_days: Annotated[
        int | None, typer.Option(min=1, max=365, metavar="N", help="Count the demo's false alarms instead.")
    ] = None,
    patrol_days: Annotated[
        int | None, typer.Option(min=1, max=365, metavar="N", help="Score the patrol on simulated days.")
    ] = None,
    postgres: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Compare the demo's scenarios on this server with DuckDB instead."),
    ] = None,
) -> int:
    if (stage_only or score_only) and (not keep or (stage_only and (score_only or investigator))):
        raise typer.BadParameter(
            "Give either --stage-only or --score-only, with --keep. Staging investigates nothing."
        )
    if postgres is not None:
        if project or keep or kind or healthy_days or patrol_days or investigator:
            raise typer.BadParameter("--postgres plays the demo's scenarios, and takes only --only.")
        return compared(run.out, postgres, only or ())
    if patrol_days:
        if project or keep or kind or only or healthy_days or investigator:
            raise typer.BadParameter("--patrol-days simulates its own tables, and takes only --seed.")
        simulated(run.out, patrol_days, seed)
    elif healthy_days:
        if project or keep or kind or only:
            raise typer.BadParameter(
                "--healthy-days runs on the demo, without --project, --keep, --kind or --only."
            )
        quiet(run.out, healthy_days)
    else:
        plan = Plan(
            project, keep, incidents, seed, kind or (), only or (), jobs, with_baseline, relearn, score_only
        )
        (staged if stage_only else investigated if investigator else injected)(run.out, plan)
    return WELL
