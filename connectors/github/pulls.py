"""A tested patch as a draft pull request."""

import hashlib
import re
from itertools import count
from pathlib import PurePosixPath

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause
from rootcase.cases.models.remedy import FileEdit, Remedy
from rootcase.cases.wording import label
from rootcase.config.settings import Settings
from rootcase.connectors.github import texts
from rootcase.connectors.github.client import NoDrafts, Pull, Repository
from rootcase.connectors.github.markdown import body, code
from rootcase.connectors.github.markers import Marker, digest, marker, marker_of


class NoPull(Exception):
    """Why the patch cannot be a pull request, in Markdown."""


def draft(settings: Settings, hub: Repository, case: Case, cause: Cause, remedy: Remedy, issue: int) -> Pull:
    """The pull request that carries the patch, opened if there is none.

    A cause's branches are numbered, because it can come back after its last patch was merged.
    """
    edits = remedy.patch.files if remedy.patch else []
    mark = marker(cause.key, case.id, f"patch-{digest([(edit.path, edit.text) for edit in edits])}")
    slug = re.sub(r"[^a-z0-9_]+", "-", label(cause.asset).lower())[:60]
    title = texts.pull_title(cause, remedy)
    for number in count(1):
        branch = f"rootcase/{slug}-{mark.cause}" + (f"-{number}" if number > 1 else "")
        if earlier := hub.pull_from(branch):
            if _stands_for(earlier, mark):
                return earlier
            continue
        base = settings.github.base_branch or hub.about.default_branch
        if (parent := hub.head(base)) is None:
            raise NoPull(f"The repository has no branch {code(base)}. Check `github.base_branch`.")
        files = dict(_placed(hub, project_path(settings), edit, base, parent) for edit in edits)
        if (head := hub.head(branch)) is None:
            hub.create_branch(branch, parent, files, title)
        elif any(hub.read(path, head) != text.encode() for path, text in files.items()):
            continue
        break
    try:
        return hub.open_draft(branch, base, title, body([str(mark), *texts.pull(case, cause, remedy, issue)]))
    except NoDrafts:
        raise NoPull(
            "This repository's plan has no drafts, and Rootcase opens nothing that could be merged as it is."
            f" The patch is on the branch {code(branch)}."
        ) from None


def project_path(settings: Settings) -> PurePosixPath:
    """The dbt project's folder in the repository."""
    if settings.github.project_path is not None:
        return PurePosixPath(settings.github.project_path.replace("\\", "/").strip("/"))
    project = settings.project_dir
    root = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), project)
    return PurePosixPath(project.relative_to(root).as_posix())


def _stands_for(pull: Pull, mark: Marker) -> bool:
    """Whether an earlier pull request leaves no room for another."""
    its = marker_of(pull.body)
    if its and its.case == mark.case:
        return True
    if pull.merged_at:
        return False
    if its is None or its.event == mark.event:
        return True
    if pull.state == "open":
        raise NoPull(f"An earlier patch for this cause is still open, as #{pull.number}.")
    return False


def _placed(
    hub: Repository, folder: PurePosixPath, edit: FileEdit, base: str, commit: str
) -> tuple[str, str]:
    """The file's path in the repository and its new text, if the old text is what was patched."""
    path = str(folder / edit.path)
    if path.startswith("/") or ".." in path.split("/"):
        raise NoPull(f"{code(path)} is outside the repository.")
    found = hub.read(path, commit)
    if found is None:
        if edit.digest is None:
            return path, edit.text
        raise NoPull(
            f"{code(base)} has no file {code(path)}. Push it, or set `github.project_path` to the"
            " dbt project's folder in the repository."
        )
    if hashlib.sha256(found).hexdigest() == edit.digest:
        return path, edit.text
    # Git on Windows checks out CRLF where the repository holds LF.
    if hashlib.sha256(found.replace(b"\n", b"\r\n")).hexdigest() == edit.digest:
        return path, edit.text.replace("\r\n", "\n")
    raise NoPull(f"{code(path)} on {code(base)} is not the text that the patch was made from and tested on.")
