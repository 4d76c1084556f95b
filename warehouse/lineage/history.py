"""What dbt adds to the SELECT of a node that keeps rows from earlier runs."""

import re
from dataclasses import replace

from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.lineage.graph import ColumnRef, Derivation, NodeLineage

_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_SELECT_ALL = re.compile(r"\s*(select\s+\*\s+from\s+\{\{[^{}]*\}\}\s*)?", re.IGNORECASE)
_NOT_SQL = re.compile(r"\{%.*?%\}|\{#.*?#\}|\{\{\s*config\s*\(.*?\)\s*\}\}", re.DOTALL)


def snapshots_whole_parent(node: Node) -> bool:
    """True for a snapshot of a `relation`, or of `select *` from one: it needs no compiled SQL."""
    plain = _SELECT_ALL.fullmatch(_NOT_SQL.sub("", node.source_code))
    return node.kind == "snapshot" and len(node.parents) == 1 and plain is not None


def with_history(node: Node, lineage: NodeLineage) -> NodeLineage:
    """The unique key decides which rows are replaced. A snapshot also dates each version of a row."""
    key = _named_in(node.config.get("unique_key"), lineage)
    lineage = replace(lineage, steers=lineage.steers | key)
    if node.kind != "snapshot":
        return lineage
    watched = node.config.get("check_cols") if node.config.get("strategy") == "check" else None
    changes = _named_in(list(lineage.columns) if watched == "all" else watched, lineage)
    dated = Derivation(steers=key | changes | _named_in(node.config.get("updated_at"), lineage))
    added = [
        *_SNAPSHOT_COLUMNS,
        *(["dbt_is_deleted"] if node.config.get("hard_deletes") == "new_record" else []),
    ]
    renamed = node.config.get("snapshot_meta_column_names") or {}
    return replace(lineage, columns=lineage.columns | {(renamed.get(n) or n).lower(): dated for n in added})


def _named_in(setting: object, lineage: NodeLineage) -> frozenset[ColumnRef]:
    """The columns behind a setting that holds names or SQL expressions."""
    entries = [str(each) for each in (setting if isinstance(setting, list | tuple) else [setting]) if each]
    names = {word.lower().strip('"') for e in entries for word in (e, *re.findall(r'"[^"]+"|\w+', e))}
    used = [lineage.columns[name] for name in names & lineage.columns.keys()]
    return frozenset().union(*(derivation.feeds | derivation.steers for derivation in used))
