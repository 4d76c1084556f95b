"""The base commit, and the project's files that differ from it."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rootcase.errors import UserError

_USUAL_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_HISTORY = "In CI, check out the whole history (`fetch-depth: 0`)."


@dataclass(frozen=True)
class Base:
    name: str
    files: dict[str, bytes | None]
    """Its content of each file that the working tree has otherwise. None where it has no such file."""


def find_base(root: Path, ref: str | None, is_parsed: Callable[[str], bool], packages: Path) -> Base:
    """With no `ref`, where HEAD left the default branch. A local package is a link in `packages`."""
    if _git(root, "rev-parse", "--is-inside-work-tree") is None:
        raise UserError(
            f"{root} is not in a git repository that git will read, so there is no base to compare with.",
            "Run `git status` there to see why, or commit the project first.",
        )
    commit = _merge_base(root) if ref is None else _commit(root, ref)
    if commit is None:
        raise UserError(f"git knows no commit {ref!r}.", f"Check its spelling, or fetch it. {_HISTORY}")
    if _git(root, "cat-file", "-e", f"{commit}:./dbt_project.yml") is None:
        raise UserError(f"The commit {commit[:8]} has no dbt project in this folder.", "Name a later --base.")
    files = _differing(root, commit, is_parsed)
    top = _git(root, "rev-parse", "--show-toplevel")
    for link in packages.glob("*") if packages.is_relative_to(root) else ():
        if link.is_symlink() and link.is_dir() and _git(link, "rev-parse", "--show-toplevel") == top:
            own = _differing(link, commit, is_parsed)
            files |= {(link / path).relative_to(root).as_posix(): content for path, content in own.items()}
    return Base(commit, files)


def _differing(folder: Path, commit: str, is_parsed: Callable[[str], bool]) -> dict[str, bytes | None]:
    listings = (
        _git(
            folder, "diff", "--name-only", "--no-renames", "--no-ext-diff", "--relative", "-z", commit, "--"
        ),
        _git(folder, "ls-files", "--others", "--exclude-standard", "-z"),
    )
    if None in listings:
        raise UserError(f"git could not compare the working tree with {commit[:8]}.", _HISTORY)
    paths = sorted({os.fsdecode(path) for each in listings for path in (each or b"").split(b"\0") if path})
    return {path: _git(folder, "cat-file", "blob", f"{commit}:./{path}") for path in paths if is_parsed(path)}


def _merge_base(root: Path) -> str:
    branch = next((each for each in _USUAL_BRANCHES if _commit(root, each)), None)
    if branch is None:
        raise UserError(
            "git has no default branch here, such as main.", f"Name the base with --base REF. {_HISTORY}"
        )
    if (found := _git(root, "merge-base", "HEAD", branch)) is None:
        raise UserError(f"HEAD shares no commit with {branch}.", f"Name the base with --base REF. {_HISTORY}")
    return found.decode().strip()


def _commit(root: Path, ref: str) -> str | None:
    found = "\0" not in ref and _git(
        root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
    )
    return found.decode().strip() if found else None


def _git(root: Path, *arguments: str) -> bytes | None:
    """None if it fails."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=root,
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError:
        raise UserError(
            "git is not installed, and `check` compares with a commit.", "Put git on PATH."
        ) from None
    return None if done.returncode else done.stdout
