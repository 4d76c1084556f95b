"""Rows that were deleted or altered in place, where the warehouse keeps earlier versions of a table."""

from collections.abc import Iterator

from rootcase.cases.wording import count
from rootcase.proof.change import Change, Detail, History, Repair, Strength
from rootcase.proof.compare.past import Excess, Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.tables.versions import Version
from rootcase.warehouse.sql.tree import all_of, stacked, tree


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    if (version := scene.inquiry.version(past.table)) is None:
        return
    strength = Strength.BASELINE if version.healthy else Strength.PAST
    history = History(strength, f"It differs from its own rows as of {version.words}.")
    if None in version.moved:
        yield _deleted(past, version, history)
    for field in (each for each in past.fields if each in version.moved and each.family != "other"):
        flag = version.altered(field)
        rows, sliced = past.table.count([flag, all_of([flag, past.slice])], "altered rows in the slice")
        if rows:
            found = Excess(flag, history, past.overlap(sliced), rows, 0, sliced / rows)
            claim = f"{past.table.name(field)} was altered in place after {version.words}"
            yield past.change(field, found, "wrong_values", claim, Detail.VOLUME)


def _deleted(past: Past, version: Version, history: History) -> Change:
    table, rows = past.table, version.moved[None].rows
    restored = Repair(
        "with the lost rows put back",
        {table.id: lambda now: stacked([tree("SELECT * FROM {} AS t", now), version.gone])},
    )
    # Where the rows may be back under other keys, putting them back would double them.
    whole = len(version.fields) == len(table.columns) and not version.rekeyed()
    lost = f"has lost {count(rows, 'row')}" if whole else f"lacks {count(rows, f'{version.key.label} value')}"
    return Change(
        table.id,
        None,
        "missing_rows",
        f"{table.label} {lost} that it had at {version.words}",
        f"Have the owner of {table.label} restore the rows, or say why they were removed.",
        history,
        Detail.ROWS if whole else Detail.VOLUME,
        rows=rows,
        probe=restored if whole else None,
        repair=restored if whole else None,
        witness=version.witness if whole else "",
    )
