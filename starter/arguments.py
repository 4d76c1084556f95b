"""What the commands' definitions share."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rootcase.starter.commands import Commands

Project = Annotated[Path, typer.Option("--project", metavar="DIR", help="The dbt project's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
CaseId = Annotated[str, typer.Argument(metavar="ID", help="A case's id, or the start of one.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who decides. By default, your login name.")]
ProfilesDir = Annotated[str | None, typer.Option(metavar="DIR", help="As in dbt: where profiles.yml is.")]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="As in dbt: the profile.")]
Target = Annotated[str | None, typer.Option("--target", "-t", metavar="NAME", help="As in dbt: the target.")]
TargetPath = Annotated[str | None, typer.Option(metavar="DIR", help="As in dbt: where the artifacts are.")]
HERE = Path()


def opened(project: Path, as_json: bool) -> AbstractContextManager["Commands"]:
    from rootcase.starter.guard import guarded

    return guarded(project, as_json)
