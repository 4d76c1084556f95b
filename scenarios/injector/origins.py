"""Completes an origin once the build has run: its rows, and the other names that are as true."""

import re
from collections.abc import Sequence
from pathlib import Path

from rootcase.scenarios.injector.bench import connect
from rootcase.scenarios.injector.change import Change, Origin
from rootcase.scenarios.injector.survey import one
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import literal


def with_alternatives(
    project: Project, change: Change, rows: int | None, failed: Sequence[str], *, valid: bool
) -> Origin:
    """A valid change is named first by the model or test that made the assumption."""
    changed = {change.origin.asset} & set(change.tables)
    names = [
        name.model_copy(
            update={
                "alternatives": [],
                "rows": rows if name.asset in changed else None,
                "provable": name.provable and not (valid and name.asset.startswith(("source.", "seed."))),
            }
        )
        for name in change.origin.names
    ]
    assumed = [*failed] if change.trips else []
    if change.fans_out:
        assumed += _assuming_one_row(project, change.origin.asset, failed)
    code = [Origin(asset=asset, provable=valid) for asset in assumed]
    first, *others = sorted([*names, *code], key=lambda name: not name.provable)
    return first.model_copy(update={"alternatives": others})


def _assuming_one_row(project: Project, table: str, failed: Sequence[str]) -> list[str]:
    """The first model on each path to a failed test that joins, or the test itself if none does."""
    above, found, reached = set(project.upstream(*failed)), [], [(table, False)]
    for parent, joined in reached:
        for node in (project.nodes[child] for child in project.children[parent] if child in above):
            joins = node.kind == "model" and bool(re.search(r"\bjoin\b", node.source_code, re.IGNORECASE))
            if joins or (node.id in failed and not joined):
                found.append(node.id)
            # A join may just hand the rows on: if they drive it, or if it is the table's only reader.
            if not joins or _drives(project.nodes[parent], node):
                reached.append((node.id, joined))
            elif parent == table and len(project.children[table]) == 1:
                reached.append((node.id, True))
    return list(dict.fromkeys(found))


def _drives(parent: Node, model: Node) -> bool:
    """Whether the model selects from the parent, and joins other tables to that."""
    call = rf"\{{\{{[^}}]*['\"]{re.escape(parent.name)}['\"]\s*\)\s*\}}\}}"
    return bool(re.search(rf"(?i)\bfrom\s+{call}(\s+\w+){{0,4}}\s+join\b", model.source_code))


def drifted_rows(model: Node, warehouse: Path, sound: Path) -> int:
    """Counted after the build, which may have healed the newest of them."""
    assert model.relation
    now, true = model.relation.sql, f"sound.{model.relation.sql.partition('.')[2]}"
    with connect(warehouse, read_only=True) as db:
        db.execute(f"attach {literal(str(sound))} as sound (read_only)")
        pairs = ((now, true), (true, now))
        return int(max(one(db, f"select count(*) from (from {a} except all from {b})") for a, b in pairs))
