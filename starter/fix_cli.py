"""The name, options and help of `rootcase fix`."""

from typing import Annotated

import typer

from rootcase.starter.arguments import HERE, AsJson, CaseId, Project, opened

app = typer.Typer(rich_markup_mode=None)


@app.command()
def fix(
    case_id: CaseId,
    remedy: Annotated[str | None, typer.Option(metavar="ID", help="Print this remedy's patch.")] = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Print a case's tested patch as a diff. No file is changed."""
    with opened(project, as_json) as commands:
        from rootcase.starter.fix import fix_command

        raise typer.Exit(fix_command(commands, case_id, remedy))
