"""dbt narrows a model's inputs for `--empty`, `--sample` and each microbatch. This undoes that."""

import re
from collections.abc import Mapping
from dataclasses import replace

from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.text import literal

_INSTANT = r"'\d{4}-\d\d-\d\d[ T][\d:.]+(?:\+00:00)?'"
_ALIAS = r"( _dbt_(?:limit|et_filter)_subq_\w+)?"


def widened(nodes: Mapping[str, Node], node: Node) -> Node:
    """A microbatch model keeps the start of its first batch, so that its SQL gives a full refresh."""
    if not node.sql or "(select * from " not in node.sql:
        return node
    sql, partial = node.sql, False
    batched = node.config.get("incremental_strategy") == "microbatch"
    for parent in (nodes[each] for each in node.parents):
        if parent.relation is None:
            continue
        name, clock = parent.relation.sql, str(parent.config.get("event_time") or "")
        start = rf"\(select \* from {re.escape(name)} where "
        if "where false limit 0" not in node.source_code:
            sql, emptied = re.subn(rf"{start}false limit 0\){_ALIAS}", name.replace("\\", r"\\"), sql)
            partial |= bool(emptied)
        if clock:
            bound = rf"{re.escape(clock)} [<>]=? {_INSTANT}"
            for found in list(re.finditer(rf"{start}({bound})(?: and {bound})?\){_ALIAS}", sql)):
                if found[1] not in node.source_code:
                    begin = literal(str(node.config.get("begin") or "0001-01-01").replace("T", " "))
                    since = f"(select * from {name} where {clock} >= {begin}){found[2] or ''}"
                    sql = sql.replace(found[0], since if batched else name)
                    partial |= not batched
    if batched and "model.batch" in node.source_code:  # Its own SQL holds one batch's dates.
        return replace(node, sql=None)
    return replace(node, sql=sql, partial=partial and node.kind != "test")
