"""A key that no longer joins because its letter case, padding, prefix or type changed."""

from collections.abc import Callable, Iterator
from functools import partial

from rootcase.proof import rules
from rootcase.proof.edges import Edge, Side
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, extent, suspects
from rootcase.proof.profile import format_of
from rootcase.proof.table import Table
from rootcase.proof.together import OneRow


def _essence(text: str) -> str:
    """The key without its case, punctuation, leading zeros or a trailing `.0`."""
    bare = rf"regexp_replace(regexp_replace(lower({text}), '\.0+\s*$', ''), '[^\pL\pN]', '', 'g')"
    return rf"regexp_replace({bare}, '(^|\pL)0+([0-9])', '\1\2', 'g')"


def _digits(text: str) -> str:
    return f"nullif(ltrim(regexp_replace({_essence(text)}, '[^0-9]', '', 'g'), '0'), '')"


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    for edge in inquiry.edges:
        if edge.near.table is table and edge.in_sql:
            for near, far in zip(edge.near.fields, edge.far.fields, strict=True):
                single = Edge(Side(table, (near,)), Side(edge.far.table, (far,)))
                if near.family == "text" and far.family != "time":
                    tries = (_respelled(single, essence) for essence in (_essence, _digits))
                    yield from filter(None, [next(filter(None, tries), None)])


def _respelled(edge: Edge, essence: Callable[[str], str]) -> Hypothesis | None:
    table, other = edge.near.table, edge.far.table
    near, far = edge.near.fields[0], edge.far.fields[0]

    def keys(side: Side) -> str:
        values = f"SELECT DISTINCT {side.fields[0].text} AS v FROM {side.table.source} AS t"
        shape = f"{format_of('v')} || length(v) || left(regexp_replace(v, '[0-9]', '9', 'g'), 1)"
        return f"SELECT v, {essence('v')} AS essence, {shape} AS shape FROM ({values}) WHERE v IS NOT NULL"

    mine, theirs = _reformatted(table, near), _reformatted(other, far)
    if table.baseline_only and not mine:
        return None
    if not table.ask(
        OneRow(f"SELECT count(*) FROM {table.source} AS t WHERE {edge.unmatched}"),
        f"unmatched {edge.near.label}",
    ).value:
        return None
    # The side that changed is the one whose spelling is unlike that of the keys which still join.
    pairs, near_odd, far_odd, joined = table.ask(
        OneRow(
            f"WITH near AS ({keys(edge.near)}), far AS ({keys(edge.far)}), "
            "usual AS (SELECT DISTINCT shape FROM near SEMI JOIN far USING (v)), "
            "pairs AS (SELECT near.shape AS mine, far.shape AS theirs FROM near JOIN far USING (essence) "
            "WHERE near.v NOT IN (SELECT v FROM far)) "
            "SELECT count(*), count(*) FILTER (mine NOT IN (FROM usual)), count(*) "
            "FILTER (theirs NOT IN (FROM usual)), "
            "(SELECT count(*) FROM usual) FROM pairs"
        ),
        f"values of {edge.near.label} that match {edge.far.label} but for their spelling",
    ).one
    if not pairs or (theirs and not mine) or (not mine and far_odd > near_odd):
        return None
    spelling = (
        f"SELECT {essence(far.text)} AS essence, min({far.text}) AS v FROM {other.source} AS t GROUP BY 1"
    )
    value = f"(SELECT min(v) FROM ({spelling}) AS theirs WHERE theirs.essence = {essence(near.text)})"
    flag = f"{edge.unmatched} AND {value} IS NOT NULL"
    if mine:
        history = History(Strength.BASELINE, "The last healthy build had no key written this way.")
    elif edge.before and not suspects(table, Flag(edge.unmatched, edge.before)):
        return None
    elif joined and near_odd > far_odd:
        found = suspects(table, Flag(flag, ignoring=near.label))
        new = found is not None and (found.history.strength > Strength.CHRONIC or edge.before == 0)
        history = (
            History(Strength.PAST, "Its other keys are written as before.") if new else History(Strength.NONE)
        )
    else:
        history = History(Strength.NONE)
    repair = Repair(
        f"with those keys written as {other.label} writes them",
        {table.id: table.changing({near: value}, flag)},
        extent=partial(extent, table, flag, ignoring=near.label),
    )
    sql = f"SELECT * FROM {table.source} AS t WHERE {flag}"
    statement = f"{edge.near.label} is written as in {edge.far.label}"
    return Hypothesis(
        table.id,
        near.column,
        "key_format",
        f"{edge.near.label} is written in a new way, and no longer joins to {edge.far.label}",
        f"Normalise {near.label} in the first model that reads {table.label}, or have its owner correct it.",
        history,
        [repair],
        invariants=[rules.custom(table.node, statement, sql, "structural", [near.column])],
        weight=1.5 if edge.points_to_parent else 1.4,
    )


def _reformatted(table: Table, field: Field) -> bool:
    before, now = table.before(field), table.stats(field)
    if before is None:
        return False
    return before.type != now.type or bool(
        before.formats and (now.formats or {}).keys() - before.formats.keys()
    )
