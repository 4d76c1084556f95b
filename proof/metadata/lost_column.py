"""A column that was dropped, renamed or retyped while column lineage still points at it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from rootcase.cases.models.catalog_facts import Facts, LostColumn
from rootcase.cases.wording import listed
from rootcase.proof.metadata.suspect import SKEW, Suspect, Window, off_path, when

RETYPED = "retyped_column"
KINDS = ("dropped_column", "renamed_column", RETYPED)
INGESTION_LAG = timedelta(days=1)
"""How long after a change the catalog may learn of it."""


def detect(facts: Facts, window: Window) -> Iterator[Suspect]:
    for lost in facts.lost:
        objection = (
            off_path(facts, lost.asset, [lost.column])
            or _unread(facts, lost)
            or window.objection(lost.at, lost.restored_at, slack=SKEW if lost.exact else INGESTION_LAG)
        )
        suspect = _retyped(facts, lost, *lost.retyped) if lost.retyped else _gone(facts, lost)
        yield replace(suspect, urn=lost.urn, column=lost.column, objection=objection)
    for asset, column in facts.never_there:
        yield Suspect(
            *(
                asset,
                KINDS[0],
                f"lineage that points at the missing {facts.name(asset)}.{column}",
                "",
                "",
                "",
            ),
            column=column,
            objection="No known version of the schema has it, so the edge was dangling already.",
        )


def _gone(facts: Facts, lost: LostColumn) -> Suspect:
    name, new, readers = facts.name(lost.asset), lost.renamed_to, _readers(facts, lost)
    change = f"was renamed to {new} in" if new else "was dropped from"
    pointing = f", and the column lineage of {readers} still points at it" if readers else ""
    return Suspect(
        asset=lost.asset,
        kind=KINDS[bool(new)],
        suspicion=f"the loss of {name}.{lost.column}",
        summary=f"The column {lost.column} {change} {name}{pointing}.",
        history=_history(lost, "it"),
        next_step=f"Point {readers or 'the check'} at {new}, or restore the old name in {name}."
        if new
        else f"Restore {lost.column} in {name}, or stop reading it in {readers or 'the check'}.",
    )


def _retyped(facts: Facts, lost: LostColumn, old: str, new: str) -> Suspect:
    name, readers = facts.name(lost.asset), _readers(facts, lost)
    return Suspect(
        asset=lost.asset,
        kind=RETYPED,
        suspicion=f"the new type of {name}.{lost.column}",
        summary=f"The column {lost.column} of {name} changed from {old} to {new}.",
        history=_history(lost, "the old type"),
        next_step=f"Restore the type of {lost.column} in {name}, or cast it in {readers or 'the check'}.",
    )


def _readers(facts: Facts, lost: LostColumn) -> str:
    return listed([facts.name(reader) for reader in lost.readers])


def _history(lost: LostColumn, what: str) -> str:
    back = f" It was back at {when(lost.restored_at)}." if lost.restored_at else ""
    return f"The schema had {what} until the version of {when(lost.at)}.{back}"


def _unread(facts: Facts, lost: LostColumn) -> str | None:
    if facts.column_path[lost.asset] is not None or facts.column_path.keys() & set(lost.readers):
        return None
    return "No column lineage on the way to the check points at it."
