"""Reads the user's files, and turns new text into a patch that keeps their line ends and BOM."""

import hashlib
import re
from collections.abc import Mapping
from difflib import SequenceMatcher, unified_diff
from pathlib import Path

from rootcase.cases.models.remedy import FileEdit, Patch
from rootcase.config.files import MEGABYTE
from rootcase.remedies.draft import NoPatch
from rootcase.warehouse.dbt.compile.files import file_within, posix

BOM = "\ufeff"


def read(root: Path, path: str) -> str:
    """With `\\n` line ends and no BOM."""
    stored = _stored(root, path)
    if stored is None:
        raise NoPatch(f"{path} is not in the project's folder")
    return stored.removeprefix(BOM).replace("\r\n", "\n")


def padded_like(present: str, text: str) -> str:
    """The text between the white space that the present file has at its ends, which dbt does not keep."""
    return present[: len(present) - len(present.lstrip())] + text.strip() + present[len(present.rstrip()) :]


def patch_of(root: Path, files: Mapping[str, str]) -> Patch:
    edits, diffs = [], []
    for path, text in sorted(files.items()):
        old = _stored(root, path)
        new = text if old is None else _in_style(old, text)
        if new != old:
            edits.append(FileEdit(path=path, digest=_digest(old), text=new))
            diffs.append(_diff(path, old, new))
    if not edits:
        raise NoPatch("the files hold this edit already, so run dbt again")
    return Patch(diff="".join(diffs), files=edits)


def is_current(root: Path, patch: Patch) -> bool:
    """Whether the files are still those that the patch was made from."""
    try:
        return all(_digest(_stored(root, edit.path)) == edit.digest for edit in patch.files)
    except NoPatch:
        return False


def _stored(root: Path, path: str) -> str | None:
    file = file_within(root, posix(path))
    try:
        if file and file.stat().st_size > MEGABYTE:
            raise NoPatch(f"{path} is over 1 MB")
        return file.read_bytes().decode() if file else None
    except OSError as error:
        raise NoPatch(f"{path} cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise NoPatch(f"{path} is not saved as UTF-8") from None


def _digest(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()


def _lines(text: str) -> list[str]:
    """Unlike `splitlines`, and like git, this ends a line only at `\\n`."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _in_style(stored: str, text: str) -> str:
    """Lines that stay keep their own ends. New ones get the end that most lines have."""
    old, new = _lines(stored.removeprefix(BOM)), _lines(text)
    end = "\r\n" if stored.count("\r\n") * 2 > stored.count("\n") else "\n"
    matcher = SequenceMatcher(None, [line.replace("\r\n", "\n") for line in old], new)
    lines = [BOM] if stored.startswith(BOM) else []
    for kind, start, stop, first, last in matcher.get_opcodes():
        lines += old[start:stop] if kind == "equal" else [line.replace("\n", end) for line in new[first:last]]
    return "".join(lines)


def _diff(path: str, old: str | None, new: str) -> str:
    # With no `diff --git` line, git starts the paths at the current folder, not at the repository's top.
    name = f"{path}\t" if " " in path else path
    lines = unified_diff(
        _lines(old or ""), _lines(new), "/dev/null" if old is None else f"a/{name}", f"b/{name}"
    )
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
