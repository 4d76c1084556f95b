"""Tells in one scan whether a table has only gained rows since its healthy build.

Most have. What was recorded of their older rows is then still true, and only the new ones need measuring.
"""

from dataclasses import dataclass

from rootcase.proof.baseline.records import Healthy, Partitions
from rootcase.proof.tables.fields import Ask, Field
from rootcase.proof.tables.fingerprints import MODULUS
from rootcase.proof.tables.profile import row_hash
from rootcase.proof.tables.regions import Axis
from rootcase.warehouse.sql.tree import FALSE, Expr, count_if, tree


@dataclass(frozen=True)
class Growth:
    new: Expr
    """Flags the rows that came since. All the others are exactly those of the healthy build."""
    rows: int
    cut: Partitions
    """The recorded partitions that hold no new row."""


@dataclass(frozen=True)
class Contents:
    digest: int
    """The sum of the rows' hashes."""
    growth: Growth | None


def contents(
    ask: Ask, source: Expr, label: str, columns: dict[str, str], healthy: Healthy | None
) -> Contents:
    comparable = healthy and healthy.seal and list(healthy.columns.items()) == list(columns.items())
    then = healthy.profile if healthy and comparable else None
    cuts = [
        (cut, beyond.sql)
        for cut in (healthy.partitions if healthy and then else ())
        if then and (axis := then.fields.get(cut.axis or "")) and axis.field().plain and not axis.nulls
        if (beyond := Axis.along(axis.field(), cut.high).new_rows)
    ]
    digest = tree("{} % {}", row_hash([Field(name, kind, kind) for name, kind in columns.items()]), MODULUS)
    cells = [tree("count(*)"), tree("sum({})", digest)]
    for _, new in cuts:
        cells += [count_if(new), tree("sum(CASE WHEN {} THEN {} ELSE 0 END)", new, digest)]
    query = tree("SELECT {} FROM {} AS t", cells, source)
    rows, total, *added = (int(each or 0) for each in ask(query, f"whether {label} has only gained rows").one)
    found = []
    if healthy and healthy.seal and then:
        tried = [(cut, FALSE, 0, 0) for cut in healthy.partitions[:1]]
        tried += [(cut, new, *added[2 * i : 2 * i + 2]) for i, (cut, new) in enumerate(cuts)]  # type: ignore[misc]
        old = (then.rows, healthy.seal.digest)
        found = [
            Growth(new, more, cut) for cut, new, more, theirs in tried if (rows - more, total - theirs) == old
        ]
    return Contents(total, next(iter(found), None))
