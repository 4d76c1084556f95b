"""The name, options and help of `rootcase patrol`."""

from typing import Annotated

import typer

from rootcase.starter.arguments import HERE, AsJson, Profile, ProfilesDir, Project, Target, TargetPath, opened

app = typer.Typer(rich_markup_mode=None)


@app.command()
def patrol(
    project: Project = HERE,
    history: Annotated[
        bool, typer.Option("--history", help="List the latest passes, and make none.")
    ] = False,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Look for the failures that trip no check, and the models they threaten."""
    with opened(project, as_json) as commands:
        from rootcase.starter.patrol import history_command, patrol_command

        commands.needs_dbt = False
        if history:
            raise typer.Exit(history_command(commands))
        raise typer.Exit(patrol_command(commands, commands.dbt(profiles_dir, profile, target, target_path)))
