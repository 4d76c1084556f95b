"""The names, options and help of `rootcase mcp` and `rootcase skill`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rootcase.starter.arguments import HERE, AsJson, Profile, ProfilesDir, Project, Target, TargetPath, opened

app = typer.Typer(rich_markup_mode=None)


@app.command()
def mcp(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    allow_verdicts: Annotated[
        bool, typer.Option("--allow-verdicts", help="Let the agent acknowledge and dismiss cases.")
    ] = False,
) -> None:
    """Offer Rootcase's tools to an agent, over MCP on standard input and output."""
    wire = sys.stdout
    with opened(project, as_json=False) as commands:
        from rootcase.starter.mcp_server import serve

        serve(commands, commands.dbt(profiles_dir, profile, target, target_path), allow_verdicts, wire)


@app.command()
def skill(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Your agent's skills folder, to install it in.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a copy that differs, and keep it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the incident-triage Agent Skill, or install it."""
    with opened(HERE, as_json) as commands:
        from rootcase.starter.skill import skill_command

        skill_command(commands.out, folder, force)
