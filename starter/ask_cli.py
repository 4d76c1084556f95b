"""The name, options and help of `rootcase ask`."""

from typing import Annotated

import typer

from rootcase.starter.arguments import HERE, AsJson, Profile, ProfilesDir, Project, Target, TargetPath, opened

app = typer.Typer(rich_markup_mode=None)


@app.command()
def ask(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="The question.")],
    asset: Annotated[str | None, typer.Option(metavar="NAME", help="What `this table` means.")] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="What `this column` means.")] = None,
    case: Annotated[str | None, typer.Option(metavar="ID", help="The case that it is about.")] = None,
    lang: Annotated[str | None, typer.Option(metavar="CODE", help="If the text does not show it.")] = None,
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question from the catalog and the cases."""
    with opened(project, as_json) as commands:
        from rootcase.starter.ask import answer

        asked = {"text": " ".join(text), "asset": asset, "column": column, "case": case, "lang": lang}
        answer(commands.out, project, commands.dbt(profiles_dir, profile, target, target_path), asked)
