"""Answer a question from the catalog and the cases."""

from typing import Annotated

import typer
from pydantic import ValidationError

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import open_store
from rootcase.config.settings import load_settings
from rootcase.console.ask.models import Question
from rootcase.errors import UserError
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation


@command(needs_dbt=False)
def main(
    run: Invocation,
    dbt: DbtOptions,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="The question.")],
    asset: Annotated[str | None, typer.Option(metavar="NAME", help="What `this table` means.")] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="What `this column` means.")] = None,
    case: Annotated[str | None, typer.Option(metavar="ID", help="The case that it is about.")] = None,
    lang: Annotated[str | None, typer.Option(metavar="CODE", help="If the text does not show it.")] = None,
) -> None:
    out, folder = run.out, run.project
    asked = {"text": " ".join(text), "asset": asset, "column": column, "case": case, "lang": lang}
    try:
        question = Question.model_validate(asked)
    except ValidationError as error:
        problem = error.errors()[0]
        field = "The question" if problem["loc"] == ("text",) else f"--{problem['loc'][0]}"
        if limit := problem.get("ctx", {}).get("max_length"):
            raise UserError(f"{field} is longer than {limit:,} characters.", "Shorten it.") from None
        raise UserError(f"{field} is not valid text.", "Set the terminal to UTF-8.") from None
    if not folder.expanduser().is_dir():
        raise UserError(f"There is no folder {folder}.", "Check --project.")
    from rootcase.console.ask.service import Asker

    settings = load_settings(folder)
    found = Asker(settings, open_store(settings), dbt).ask(question)
    for warning in found.warnings:
        out.note(warning)
    out.answer(found.model_dump())
    with out.page() as page:
        for line in [*found.answer.split("\n"), *(f"- {example}" for example in found.examples)]:
            if line.startswith("- "):
                page.bullet(line[2:])
            else:
                page.say(line, indent=0)
