"""The names, options and help of the commands on promoted assertions."""

from typing import Annotated

import typer

from rootcase.starter.arguments import HERE, AsJson, Profile, ProfilesDir, Project, Target, TargetPath, opened

app = typer.Typer(rich_markup_mode=None)


@app.command()
def validate(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Run the promoted assertions. A failure opens a case."""
    with opened(project, as_json) as commands:
        raise typer.Exit(commands.validate(commands.dbt(profiles_dir, profile, target, target_path)))


@app.command()
def ingest(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """After a dbt job: investigate, and validate its tables."""
    with opened(project, as_json) as commands:
        raise typer.Exit(commands.ingest(commands.dbt(profiles_dir, profile, target, target_path)))


@app.command()
def assertions(
    everything: Annotated[bool, typer.Option("--all", help="Include retired ones.")] = False,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """List the promoted assertions."""
    with opened(project, as_json) as commands:
        commands.assertions(everything)


@app.command()
def retire(
    urn: Annotated[str, typer.Argument(metavar="URN", help="As `rootcase assertions` lists it.")],
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Stop running a promoted assertion."""
    with opened(project, as_json) as commands:
        commands.retire(urn)
