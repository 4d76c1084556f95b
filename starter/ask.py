"""`rootcase ask`. It needs no dbt project and no Temporal."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from rootcase.cases.case import DbtOptions
from rootcase.cases.errors import UserError
from rootcase.cases.settings import load_settings
from rootcase.cases.store import open_store
from rootcase.console.ask.models import Question
from rootcase.starter.output import Output


def answer(out: Output, folder: Path, options: DbtOptions, asked: Mapping[str, str | None]) -> None:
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
    found = Asker(settings, open_store(settings), options).ask(question)
    for warning in found.warnings:
        out.note(warning)
    out.answer(found.model_dump())
    with out.page() as page:
        for line in [*found.answer.split("\n"), *(f"- {example}" for example in found.examples)]:
            if line.startswith("- "):
                page.bullet(line[2:])
            else:
                page.say(line, indent=0)
