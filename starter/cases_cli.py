"""The names, options and help of the commands that open, read and decide cases."""

from pathlib import Path
from typing import Annotated

import typer

from rootcase.starter.arguments import (
    HERE,
    AsJson,
    By,
    CaseId,
    Profile,
    ProfilesDir,
    Project,
    Target,
    TargetPath,
    opened,
)

app = typer.Typer(rich_markup_mode=None)


@app.command()
def baseline(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Learn from the current, healthy build."""
    with opened(project, as_json) as commands:
        raise typer.Exit(commands.baseline(commands.dbt(profiles_dir, profile, target, target_path)))


@app.command()
def investigate(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    state: Annotated[
        str | None, typer.Option(metavar="DIR", help="As in dbt: the manifest of an earlier, healthy run.")
    ] = None,
    dbt_cloud_run: Annotated[
        int | None,
        typer.Option(min=1, metavar="ID", help="Fetch this dbt Cloud run, in place of the last one."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the causes of the last dbt run's failures."""
    if dbt_cloud_run and target_path:
        raise typer.BadParameter("give --dbt-cloud-run or --target-path, not both.")
    with opened(project, as_json) as commands:
        options = commands.dbt(profiles_dir, profile, target, target_path)
        raise typer.Exit(commands.investigate(options.model_copy(update={"state": state}), dbt_cloud_run))


@app.command()
def cases(
    only_open: Annotated[bool, typer.Option("--open", help="Leave out dismissed and resolved.")] = False,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """List the cases, newest first."""
    with opened(project, as_json) as commands:
        commands.cases(only_open)


@app.command()
def show(
    case_id: CaseId,
    sql: Annotated[bool, typer.Option("--sql", help="Print each query with its result.")] = False,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Show one case."""
    with opened(project, as_json) as commands:
        commands.show(case_id, sql)


@app.command()
def export(
    case_id: CaseId,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PATH", help="The file, or its folder.")
    ] = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Save a case as one file, which the console replays."""
    with opened(project, as_json) as commands:
        from rootcase.starter.export import export_command

        raise typer.Exit(export_command(commands, case_id, output))


@app.command()
def ack(
    case_id: CaseId,
    only: Annotated[
        list[str] | None, typer.Option(metavar="INVARIANT", help="Promote only this one. May be repeated.")
    ] = None,
    none: Annotated[bool, typer.Option("--none", help="Promote nothing.")] = False,
    by: By = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Agree with a finding, and promote its invariants."""
    if only and none:
        raise typer.BadParameter("give --only or --none, not both.")
    with opened(project, as_json) as commands:
        raise typer.Exit(commands.decide(case_id, "acknowledge", by=by, invariants=[] if none else only))


@app.command()
def dismiss(
    case_id: CaseId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept with the case.")] = "",
    by: By = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Close a case, and promote nothing."""
    with opened(project, as_json) as commands:
        raise typer.Exit(commands.decide(case_id, "dismiss", by=by, reason=reason))
