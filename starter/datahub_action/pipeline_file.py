"""Writes the action's pipeline file, and keeps one that a person has edited."""

import hashlib
from pathlib import Path

from rootcase.config.files import backup_path, read_text
from rootcase.errors import UserError
from rootcase.starter.doctor.parts import Health

FILE_NAME = "datahub-action.yml"
MAX_BYTES = 1_000_000
_STAMP = "# `rootcase connect` replaces this file only while it has this checksum: "


def write_pipeline(path: Path, text: str, force: bool) -> Health:
    wanted = _stamped(text)
    present = read_text(path, limit_bytes=MAX_BYTES) if path.exists() else None
    if present is not None and present.strip() in (wanted.strip(), text.strip()):
        return Health("ok", f"{path} is up to date.")
    edited = present is not None and present.strip() != _stamped(present.rpartition(_STAMP)[0]).strip()
    if edited and not force:
        fix = "--force replaces it and keeps a copy. --pipeline FILE writes elsewhere."
        return Health("warning", f"{path} has been edited, so it was kept.", fix)
    kept = ""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if edited:
            copy = backup_path(path)
            copy.write_bytes(path.read_bytes())
            kept = f" The edited one is now {copy.name}."
        path.write_text(wanted, encoding="utf-8")
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}.", "Choose another place with --pipeline FILE."
        ) from None
    if present is None:
        return Health("ok", f"Wrote {path}.")
    return Health("ok", f"Replaced {path}.{kept}", "Restart the action, if it is running.")


def _stamped(text: str) -> str:
    return f"{text}{_STAMP}{hashlib.sha256(text.encode()).hexdigest()[:16]}\n"
