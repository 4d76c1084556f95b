"""The names, options and help of the commands that set Rootcase up and keep it running."""

from pathlib import Path
from typing import Annotated

import typer

from rootcase.starter.arguments import (
    HERE,
    AsJson,
    Profile,
    ProfilesDir,
    Project,
    Target,
    TargetPath,
    opened,
)

app = typer.Typer(rich_markup_mode=None)


@app.command()
def serve(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="By default 8000, if it is free. 0 picks one."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="By default, loopback. Any other needs ROOTCASE_API_TOKEN."),
    ] = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Serve the console, keep Temporal running, and take DataHub's events."""
    if host is not None and not host.strip():
        raise typer.BadParameter("--host needs an address.")
    with opened(project, as_json) as commands:
        from rootcase.starter import server

        commands.needs_dbt = False
        server.serve(commands.working_desk(), commands.out, port, host or server.LOOPBACK)


@app.command()
def doctor(
    parts: Annotated[
        list[str] | None, typer.Argument(metavar="[PART]...", help="Only these, and what they need.")
    ] = None,
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Check each part of the set-up, and say how to fix it. Changes nothing."""
    with opened(project, as_json) as commands:
        from rootcase.starter.doctor.command import examine, report
        from rootcase.starter.doctor.parts import Setup

        setup = Setup(project, commands.dbt(profiles_dir, profile, target, target_path))
        raise typer.Exit(report(commands.out, examine(setup, parts or ())))


@app.command()
def connect(
    url: Annotated[
        str,
        typer.Option(
            "--url", envvar="ROOTCASE_WEBHOOK_URL", metavar="URL", help="Where `rootcase serve` answers."
        ),
    ] = "http://127.0.0.1:8000",
    pipeline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, datahub-action.yml in the project.")
    ] = None,
    no_pipeline: Annotated[bool, typer.Option("--no-pipeline", help="Write no pipeline file.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an edited file, and keep a copy.")] = False,
    wait: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long a test event may take.")
    ] = 45,
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Publish to DataHub, write the action's pipeline file, and test the path."""
    if no_pipeline and (pipeline or force):
        raise typer.BadParameter("--no-pipeline goes without --pipeline and --force.")
    with opened(project, as_json) as commands:
        from rootcase.starter import connect

        plan = connect.Plan(url, pipeline, not no_pipeline, force, wait)
        options = commands.dbt(profiles_dir, profile, target, target_path)
        raise typer.Exit(connect.connect(commands.out, project, options, plan))
