"""The recent edits to a project's files, from git. With no git, or no repository, there are none."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from rootcase.proof.code.inputs import tidy

MAX_EARLIER_COMMITS = 10
TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Edit:
    """What one commit, or the work tree, did to one file."""

    path: str
    before: str
    after: str
    commit: str | None = None
    author: str | None = None
    latest: bool = True
    """It is uncommitted, or in the newest commit that touches any of the files."""


class Repository:
    """Paths are relative to the project, which may be a subfolder of the repository."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def tracked(self, paths: Sequence[str]) -> dict[str, str]:
        """The blob of each of these files that HEAD has."""
        listed = self._git("ls-tree", "-r", "-z", "HEAD", "--", *paths).decode(errors="replace")
        entries = (entry.partition("\t") for entry in listed.split("\0") if entry)
        return {path: about.split()[2] for about, _, path in entries}

    def edits(self, present: Mapping[str, str]) -> list[Edit]:
        """Newest first, given each file's text. Creating a file is no edit."""
        head = self.tracked(list(present))
        if not head:
            return []
        log = list(self._log(list(present)))
        texts = self._read([*head.values(), *(blob for entry in log for blob in entry[3:5])])
        found = [Edit(path, texts[blob], tidy(present[path])) for path, blob in head.items() if blob in texts]
        found += [
            Edit(path, texts[before], texts[after], commit, author, commit == log[0][0])
            for commit, author, path, before, after in log
            if before in texts and after in texts
        ]
        return [edit for edit in found if edit.before != edit.after]

    def models_before(self, commit: str | None, names: Sequence[str]) -> dict[str, str]:
        """The source of the models with these names, as they were before the commit or at HEAD."""
        tree = self._git("ls-tree", "-r", "-z", f"{commit}^" if commit else "HEAD").decode(errors="replace")
        entries = (entry.partition("\t") for entry in tree.split("\0") if entry.endswith(".sql"))
        blobs = {Path(path).stem: about.split()[2] for about, _, path in entries if Path(path).stem in names}
        texts = self._read(list(blobs.values()))
        return {name: texts[blob] for name, blob in blobs.items() if blob in texts}

    def _log(self, paths: Sequence[str]) -> Iterator[tuple[str, str, str, str, str]]:
        options = "--no-merges --no-renames --no-show-signature --raw --no-abbrev --relative --root -z"
        count, shape = f"-{MAX_EARLIER_COMMITS + 1}", "--format=%x01%H %aN"
        log = self._git("log", *options.split(), count, shape, "--", *paths).decode(errors="replace")
        for entry in log.split("\x01")[1:]:
            heading, *files = entry.split("\0")
            commit, _, author = heading.strip().partition(" ")
            for about, path in zip(files[::2], files[1::2], strict=False):
                before, after = about.split()[2:4]
                yield commit, author, path, before, after

    def _read(self, blobs: Sequence[str]) -> dict[str, str]:
        output = self._git("cat-file", "--batch", given="".join(f"{blob}\n" for blob in set(blobs)))
        found, position = {}, 0
        while (end := output.find(b"\n", position)) >= 0:
            heading, position = output[position:end].decode().split(), end + 1
            if len(heading) == 3:
                data = output[position : position + int(heading[2])]
                position += len(data) + 1
                wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
                found[heading[0]] = tidy(data.decode("utf-16" if wide else "utf-8", errors="replace"))
        return found

    def _git(self, *arguments: str, given: str = "") -> bytes:
        try:
            done = subprocess.run(
                ["git", "--literal-pathspecs", *arguments],
                cwd=self._root,
                env={**os.environ, "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"},
                input=given.encode(),
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return b""
        return done.stdout


def undone(edit: Edit, present: str) -> str | None:
    """The present text without this one edit. None if a later edit changed the same lines.

    `git merge-file` also refuses edits to neighbouring lines, which a list of columns is full of.
    """
    base = edit.after.split("\n")
    hunks = sorted([*_hunks(base, edit.before.split("\n")), *_hunks(base, tidy(present).split("\n"))])
    lines: list[str] = []
    position = 0
    for index, (start, end, replacement) in enumerate(hunks):
        if index and hunks[index - 1] == (start, end, replacement):
            continue
        if start < position:
            return None
        lines += [*base[position:start], *replacement]
        position = end
    return "\n".join([*lines, *base[position:]])


def _hunks(base: list[str], other: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    for kind, start, end, first, last in SequenceMatcher(None, base, other, autojunk=False).get_opcodes():
        if kind != "equal":
            yield start, end, other[first:last]
