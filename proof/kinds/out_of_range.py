"""Values that no unit explains: absurd quantities, zeros in place of values, times from another age."""

from collections.abc import Iterator
from functools import partial

from rootcase.proof import rules
from rootcase.proof.dimensions import DAY, Region
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.localise import Flag, all_suspects, extent
from rootcase.proof.outliers import fences
from rootcase.proof.table import Table

YEAR = 365 * DAY


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    flags = list(_flags(inquiry, table))
    for (field, words, flag), rows in zip(flags, all_suspects(table, [f for *_, f in flags]), strict=True):
        if rows is None or rows.history.strength == Strength.CHRONIC:
            continue
        others = [f for f in table.fields if f.family == field.family == "time" and f.column != field.column]
        fills = [
            ("an ordinary value", table.typical(field, flag.sql)),
            *((f.label, f.sql) for f in others[:1]),
        ]
        repairs = [
            Repair(
                f"with {fill} in place of each",
                {table.id: table.changing({field: value}, where)},
                extent=partial(extent, table, where, ignoring=field.label),
            )
            for where in ((Region(flag.sql) & region).sql for region in rows.regions[:3])
            for fill, value in fills
        ]
        sql = f"SELECT * FROM {table.source} AS t WHERE {flag.sql}"
        rule = rules.custom(table.node, f"{table.name(field)} has no {words}", sql, "learned", [field.column])
        yield Hypothesis(
            table.id,
            field.column,
            "out_of_range",
            f"{table.name(field)} has {words}",
            f"Find out where these values of {field.label} come from, and correct them in {table.label}.",
            rows.history,
            repairs,
            invariants=[rule] if field.family == "number" else [],
            weight=-1,
        )


def _flags(inquiry: Inquiry, table: Table) -> Iterator[tuple[Field, str, Flag]]:
    quantities = inquiry.quantities(table)
    for field, fence in fences(table, quantities).items():
        if fence.high is not None:
            flag = Flag(fence.flags(field)[0], 0 if table.before(field) else None, field.label)
            yield field, f"values far beyond its usual range (over {fence.high:g} in size)", flag
    for field in quantities:
        before = table.before(field)
        if table.stats(field).zeros:
            yield (
                field,
                "zeros in place of values",
                Flag(f"{field.sql} = 0", before.zeros if before else None, field.label),
            )
    for field in table.on_path:
        now, before = table.stats(field), table.before(field)
        if field.family == "time" and now.bulk and now.low is not None and now.high is not None:
            first, last = (before.low, before.high) if before and before.bulk else now.bulk
            if first is None or last is None:
                continue
            reach = max(YEAR // 2, (last - first) / 2)
            low, high = int(first - reach), int(last + reach)
            if now.low < low or now.high > high:
                sql = f"{field.position} NOT BETWEEN {low} AND {high}"
                yield field, "times far from all its others", Flag(sql, 0 if before else None, field.label)
