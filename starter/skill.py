"""`rootcase skill`: hands out the Agent Skill that is installed with the package."""

from importlib.resources import files
from pathlib import Path

from rootcase.cases.errors import UserError
from rootcase.cases.files import backup_path
from rootcase.starter.output import Output

NAME = "incident-triage"
FILE_NAME = "SKILL.md"


def skill_text() -> str:
    return (files("rootcase.skills") / NAME / FILE_NAME).read_text(encoding="utf-8")


def skill_command(out: Output, folder: Path | None, force: bool) -> None:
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
