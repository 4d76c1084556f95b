"""A model whose stored rows are not what its SQL gives now. The repair computes it afresh."""

import re
from collections.abc import Iterator
from contextlib import suppress

from rootcase.cases.finding import CodeChange
from rootcase.proof.code.history import find_changes, shown
from rootcase.proof.code.revert import Reverter
from rootcase.proof.change import Extent, History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.compile_copy import CompileError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql import ident, literal

_RANDOM = re.compile(
    r"\b(random|uuid\w*|gen_random_uuid)\s*\(|\b(using\s+sample|tablesample)\b", re.IGNORECASE
)
_WRITES = re.compile(r"\b(update|delete|insert|merge)\b|\{\{", re.IGNORECASE)


def incremental(inquiry: Inquiry) -> Iterator[Hypothesis]:
    for node in (node for node in inquiry.path if node.materialized == "incremental"):
        if inquiry.replayer.template(node.id) is None:
            if problem := inquiry.replayer.full_refresh.problems.get(node.id):
                inquiry.limit(f"{node.label} was not compared with its full refresh: {problem}.")
        elif extent := _difference(inquiry, node, "its full refresh"):
            yield Hypothesis(
                node.id,
                None,
                "incremental_drift",
                f"The incremental model {node.label} has drifted from its full refresh",
                f"Run `dbt build --full-refresh -s {node.name}+`, then correct the model's incremental "
                "filter or unique_key, or it will drift again.",
                History(Strength.PAST, "Its stored rows differ from what its SQL gives from scratch."),
                repairs=[_afresh(node, f"with {node.label} fully refreshed", extent)],
                change=_latest_edit(inquiry, node),
                doubt=_doubt(inquiry, node),
            )


def stale_tables(inquiry: Inquiry) -> Iterator[Hypothesis]:
    replayer = inquiry.replayer
    tables = [
        n for n in inquiry.path if n.kind == "model" and n.materialized == "table" and replayer.template(n.id)
    ]
    suspects: set[str] = set()
    for check in (check for check in inquiry.checks if check.kind != "freshness"):
        above = frozenset(node.id for node in tables if node.id in inquiry.reads[check.id]) - {check.id}
        if not above <= suspects:
            subject = replayer.subject(check)
            stands, rebuilt = (
                replayer.run(subject),
                replayer.run(subject, [Repair("with its tables rebuilt", refresh=above)]),
            )
            if rebuilt.better_than(stands):
                suspects |= above
    for node in tables:
        if node.id in suspects and (extent := _difference(inquiry, node, "its SQL")):
            yield Hypothesis(
                node.id,
                None,
                "stale_table",
                f"The table {node.label} does not hold what its SQL gives: it was edited or not rebuilt",
                f"Run `dbt run -s {node.name}+`. Find out what wrote to the table, or why dbt left it out.",
                History(Strength.PAST, "Its stored rows differ from its SQL over its present parents."),
                repairs=[_afresh(node, f"with {node.label} rebuilt", extent)],
                doubt=_doubt(inquiry, node),
            )


def _afresh(node: Node, undoes: str, extent: Extent) -> Repair:
    return Repair(undoes, refresh=frozenset({node.id}), extent=lambda: extent)


def _difference(inquiry: Inquiry, node: Node, compared: str) -> Extent | None:
    """How the stored rows differ from fresh ones, on the columns that the checks read."""
    stored = inquiry.session.warehouse.columns(node.relation) if node.relation else None
    if not stored or not node.relation:
        return None
    read = {column for reads in inquiry.reads.values() for column in reads.get(node.id, ())}
    built = inquiry.session.lineage.of(node.id).columns.keys()
    if (read & built) - {name.lower() for name in stored}:
        return Extent(None, None)
    columns = {name: kind for name, kind in stored.items() if name.lower() in read}
    dated = [
        name
        for name, kind in columns.items()
        if re.fullmatch(r"DATE|TIMESTAMP[\w ]*", kind) and not inquiry.session.pii.covers(node.id, name)
    ]
    # Sums of floats differ in their last digits from one run to the next.
    cells = [
        f"printf('%.9g', round(CAST({ident(name)} AS {kind}), 6))"
        if kind in ("DOUBLE", "FLOAT")
        else ident(name)
        for name, kind in columns.items()
    ]
    day = f"CAST({ident(dated[0])} AS DATE)" if dated else "NULL"
    listed = ", ".join([f"{day} AS day", *(f"{cell} AS c{index}" for index, cell in enumerate(cells))])
    fresh = inquiry.replayer.stand_ins(Repair("", refresh=frozenset({node.id})))[node.id]
    try:
        extra, missing, first, last = inquiry.ask(
            "SELECT sum(greatest(n, 0)), sum(greatest(-n, 0)), min(day), max(day) FROM ("
            f"SELECT * EXCLUDE (side), sum(side) AS n FROM ("
            f"SELECT {listed}, 1 AS side FROM {node.relation.sql} "
            f"UNION ALL SELECT {listed}, -1 FROM (\n{fresh}\n)) GROUP BY ALL) WHERE n <> 0",
            f"rows of {node.label} that differ from {compared}",
        ).one
    except QueryError as error:
        if node.id not in (check.id for check in inquiry.checks):
            inquiry.limit(f"{node.label} was not compared with {compared}: {error.message.splitlines()[0]}")
        return None
    if not (extra or missing):
        inquiry.rule_out(node.id, None, f"a difference between {node.label} and {compared}", "They agree.")
        return None
    where = f"{day} BETWEEN {literal(first)} AND {literal(last)}" if first else None
    return Extent(int(max(extra, missing)), where)


def _latest_edit(inquiry: Inquiry, node: Node) -> CodeChange | None:
    for change in find_changes(inquiry, [node]):
        if change.key == ("source", node.id) and change.variant and change.strength >= Strength.PAST:
            with suppress(CompileError):
                Reverter(inquiry).revert(change, change.variant, [node])
                return shown(inquiry, change)
    return None


def _doubt(inquiry: Inquiry, node: Node) -> str:
    template = inquiry.replayer.template(node.id)
    if template and _RANDOM.search(template.render({})):
        return "Its SQL draws random values, so no two builds agree."
    if any(
        _WRITES.search(str(hook).replace("{{ this }}", "")) for hook in node.config.get("post-hook") or ()
    ):
        return "It has a post-hook that may change its rows, which a replay does not run."
    return ""
