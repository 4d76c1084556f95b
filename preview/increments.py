"""An incremental model after its next run: its stored rows, with the new ones merged in as dbt would."""

from collections.abc import Mapping

from rootcase.cases.wording import listed
from rootcase.proof.change import Rewrite
from rootcase.proof.invariants.rules import has_partner, source_of
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.drivers.adapter import Adapter
from rootcase.warehouse.sql.tree import Expr, cast, column, named, stacked, tree

_PARTIAL = ("incremental_predicates", "predicates", "merge_update_columns", "merge_exclude_columns")


class Refused(Exception):
    """dbt would fail the model, for this reason."""


def unique_key(node: Node, adapter: Adapter, stored: Mapping[str, str]) -> list[str] | None:
    """The stored columns that a run matches rows on. None where a replay cannot follow what the run does."""
    strategy = node.config.get("incremental_strategy") or ("merge" if adapter.merges_by_default else "append")
    declared = node.config.get("unique_key") or () if strategy != "append" else ()
    names = [
        str(each).strip('"` ').lower()
        for each in (declared.split(",") if isinstance(declared, str) else declared)
    ]
    key = [name for name in stored if name.lower() in names]
    follows = strategy in ("append", "merge", "delete+insert") and not any(map(node.config.get, _PARTIAL))
    return key if follows and len(key) == len(names) else None


def merging(
    node: Node, key: list[str], stored: Mapping[str, str], fresh: Mapping[str, str]
) -> tuple[Rewrite, dict[str, str]]:
    """How the increment becomes the whole table, and that table's columns."""
    policy, spelled = node.config.get("on_schema_change") or "ignore", {name.lower(): name for name in fresh}
    gone = [name for name in stored if name.lower() not in spelled]
    added = {name: kind for name, kind in fresh.items() if name.lower() not in map(str.lower, stored)}
    retyped = {
        name: fresh[spelled[name.lower()]]
        for name, kind in stored.items()
        if name not in gone and not node.contract and fresh[spelled[name.lower()]] != kind
    }
    if policy == "fail" and (odd := [*gone, *added, *retyped]):
        raise Refused(f"Its table differs in {listed(odd)}, and on_schema_change is `fail`.")
    if lacking := [name for name in gone if policy == "ignore" or name in key]:
        raise Refused(
            f"Its table has {listed(lacking)}, which its SQL no longer gives. It needs a full refresh."
        )
    columns = {
        name: kind for name, kind in stored.items() if policy != "sync_all_columns" or name not in gone
    }
    columns |= {} if policy == "ignore" else added
    columns |= retyped if policy == "sync_all_columns" else {}

    def old_value(name: str) -> Expr:
        if name not in stored:
            return cast(None, columns[name])
        return column(name) if stored[name] == columns[name] else cast(column(name), columns[name])

    def new_value(name: str) -> Expr:
        if (own := spelled.get(name.lower())) is None:
            return cast(None, columns[name])
        return column(own) if fresh[own] == columns[name] else cast(column(own), columns[name])

    def merged(increment: Expr) -> Expr:
        new = tree("SELECT {} FROM {} AS t", [named(new_value(name), name) for name in columns], increment)
        cells = [named(old_value(name), name) for name in columns]
        kept = tree("NOT {}", has_partner(new, key, key)) if key else tree("TRUE")
        return stacked([tree("SELECT {} FROM {} AS t WHERE {}", cells, source_of(node), kept), new])

    return merged, columns
