"""The report in sentences, for the terminal and for a pull request alike."""

from collections.abc import Iterator
from typing import NamedTuple

from rootcase.cases.wording import count, label, listed
from rootcase.preview.report import Changed, Failure, Hunk, Preview
from rootcase.proof.replay.difference import ColumnChange, Example

MAX_ITEMS = 20
MAX_NAMES = 8


class Item(NamedTuple):
    text: str
    details: tuple[str, ...] = ()
    hunks: tuple[Hunk, ...] = ()
    examples: tuple[str, ...] = ()
    """These hold values of rows, and stay on the user's machine."""


def verdict(preview: Preview) -> str:
    base = preview.base[:8]
    if preview.causes:
        return f"{count(len(preview.causes), 'check')} would start to fail, against {base}."
    if preview.not_replayed:
        return f"Not fully checked against {base}. Nothing that could be replayed would start to fail."
    if not preview.edited:
        return f"No model, macro, seed, variable or test differs from {base}."
    return f"Nothing would start to fail, against {base}."


def sections(preview: Preview) -> Iterator[tuple[str, list[Item]]]:
    by_reason: dict[str, list[str]] = {}
    for each in preview.not_replayed:
        by_reason.setdefault(each.reason, []).append(each.id)
    changed = [
        Item(
            _changed(each),
            tuple(filter(None, map(_column, each.columns))),
            (),
            tuple(map(_example, each.examples)),
        )
        for each in preview.changed
    ]
    found = {
        "Edited": _names(preview.edited),
        "Would fail": [_failure(each) for each in preview.causes],
        "Would bring back": [
            Item(f"Case {each.case}: {each.summary} {each.why}") for each in preview.recurrences
        ],
        "Would start to warn": _names(preview.would_warn),
        "Would start to pass": _names(preview.would_pass),
        "Fails already, with or without the edit": _names(preview.already_failing),
        "Rows": changed,
        "Reaches": [
            Item(
                f"{each.name} ({each.type}), "
                + (f"owned by {listed(each.owners)}" if each.owners else "which has no owner")
            )
            for each in preview.reached
        ],
        "Not replayed": [Item(f"{_names(ids)[0].text}: {reason}") for reason, ids in by_reason.items()],
        "Limits": [Item(each) for each in preview.limits],
    }
    for heading, items in found.items():
        more = [Item(f"{len(items) - MAX_ITEMS:,} more, in --json.")] if len(items) > MAX_ITEMS else []
        yield from [(heading, items[:MAX_ITEMS] + more)] if items else ()


def _names(ids: list[str]) -> list[Item]:
    return (
        [Item(listed([each if each.endswith(".yml") else label(each) for each in ids], MAX_NAMES))]
        if ids
        else []
    )


def _failure(failure: Failure) -> Item:
    when = ", but only after a full refresh" if failure.mode == "full_refresh" else ""
    rows = "" if failure.rows is None else f" on {count(failure.rows, 'row')}"
    what = f"would not run{when}. {failure.error}" if failure.error else f"would fail{rows}{when}."
    cause = (
        "Caused by:" if failure.isolated else "No smaller part was shown to cause it. These edits reach it:"
    )
    return Item(f"{failure.name} {what}", (cause,), tuple(failure.hunks))


def _changed(changed: Changed) -> str:
    when = ", after a full refresh" if changed.mode == "full_refresh" else ""
    but = f" Not compared, as different on every run: {listed(changed.unsteady)}." if changed.unsteady else ""
    return f"In {label(changed.model)}{when}, the edit {changed.summary}.{but}"


def _column(column: ColumnChange) -> str:
    told = [f"{count(column.rows, 'row')} changed"] if column.rows else []
    if column.total_before != column.total_after and None not in (
        totals := (column.total_before, column.total_after)
    ):
        before, after = (each or 0 for each in totals)
        share = f" ({(after - before) / abs(before):+.2%})" if before else ""
        told.append(f"its sum goes from {before:,.12g} to {after:,.12g}{share}")
    if column.nulls_before != column.nulls_after:
        told.append(f"its nulls go from {column.nulls_before:,} to {column.nulls_after:,}")
    return f"{column.name}: {listed(told)}." if told else ""


def _example(example: Example) -> str:
    before, after = example.before, example.after
    cells = (
        f"{name} {_shown(before[name])} -> {_shown(value)}"
        if before and before[name] != value
        else f"{name} {_shown(value)}"
        for name, value in (after or before or {}).items()
    )
    return f"{'~' if before and after else '+' if after else '-'} {', '.join(cells)}"


def _shown(value: str | None) -> str:
    return "null" if value is None else value
