"""Every known change to some nodes' code, with the best evidence that there is for each."""

from dataclasses import replace

from rootcase.cases.models.finding import CodeChange
from rootcase.proof.change import History, Strength
from rootcase.proof.code.commits import Commits
from rootcase.proof.code.recorded import Recorded
from rootcase.proof.code.revision import Revision
from rootcase.proof.code.text import diff
from rootcase.proof.inquiry import Inquiry
from rootcase.warehouse.dbt.nodes import Node


def find_changes(inquiry: Inquiry, nodes: list[Node]) -> list[Revision]:
    """The strongest first. Where a healthy version is known, git only tells who changed it since."""
    variables = inquiry.replayer.full_refresh.compiler.variables
    recorded = Recorded(inquiry, variables)
    since_healthy = recorded.changes(nodes)
    in_git = Commits(inquiry.project, variables).changes(nodes)
    found = [
        each
        for change in since_healthy
        for each in _attributed(change, [edit for edit in in_git if edit.key == change.key])
    ]
    found += [change for change in in_git if change.key not in recorded.compared]
    return sorted(found, key=lambda change: -change.strength)


def _attributed(change: Revision, edits: list[Revision]) -> list[Revision]:
    """The change, and each edit in git that is a part of it."""
    if not edits:
        return [change]
    count = next((index + 1 for index, edit in enumerate(edits) if edit.earlier == change.earlier), 0)
    parts = [replace(edit, strength=Strength.BASELINE) for edit in edits[:count]]
    whole = replace(change, commit=edits[0].commit, author=edits[0].author)
    if change.variant is None:
        return parts or [whole]
    return [*parts, whole] if len(parts) > 1 else [whole]


def history_of(change: Revision) -> History:
    told = f"It differs from {change.compared_with}."
    if change.commit:
        made = f"It was changed by {change.author} in commit {change.commit[:8]}."
        return History(change.strength, f"{told} {made}" if change.strength == Strength.BASELINE else made)
    return History(change.strength, f"{told} No commit is known to hold the edit.")


def shown(inquiry: Inquiry, change: Revision, text: str | None = None) -> CodeChange:
    """Ask for it only once the earlier SQL has been compiled, since that tells which literals to mask."""
    mask = inquiry.session.pii.mask_diff
    return CodeChange(
        path=change.path,
        diff=mask(text or diff(change.path, *change.shown)),
        compared_with=change.compared_with,
        commit=change.commit,
        author=change.author,
    )
