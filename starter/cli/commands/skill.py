"""Print the incident-triage Agent Skill, or install it."""

from pathlib import Path
from typing import Annotated

import typer

from rootcase.config.files import backup_path
from rootcase.errors import UserError
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.skill import FILE_NAME, NAME, skill_text


@command(without=["project"])
def main(
    run: Invocation,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Your agent's skills folder, to install it in.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a copy that differs, and keep it.")] = False,
) -> None:
    out = run.out
    text = skill_text()
    if folder is None:
        out.answer({"name": NAME, "text": text, "path": None})
        out.exactly(text)
        return
    path = folder.expanduser() / NAME / FILE_NAME
    try:
        if path.exists() and path.read_bytes() != text.encode():
            if not force:
                raise UserError(f"{path} differs from this version's skill.", "--force replaces it.")
            kept = path.rename(backup_path(path))
            out.note(f"The earlier one is kept as {kept}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}.", "Name a folder you can write to."
        ) from None
    out.answer({"name": NAME, "text": text, "path": str(path.resolve())})
    with out.page() as page:
        page.verbatim(f"Installed {path}", "green")
