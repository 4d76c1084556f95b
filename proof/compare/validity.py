"""Validity ranges that overlap, so that a join by date finds two rows."""

from collections.abc import Iterator

from rootcase.proof.change import Change, Detail, Repair
from rootcase.proof.compare.past import Flag, Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.invariants import rules
from rootcase.proof.tables.edges import sides
from rootcase.proof.tables.fields import Field
from rootcase.warehouse.sql.tree import Expr, render, tree


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    lineage, table = scene.inquiry.session.lineage, past.table
    joins = (join for asset in scene.reads for join in lineage.of(asset).joins if len(join.between) == 2)
    found = (side.fields for j in joins for side in sides(lineage, {table.id: table}, (*j.right, *j.between)))
    for *key, start, end in dict.fromkeys(found):
        following = next_start(key, start)
        flag = tree("{0} > {1} AND coalesce({2} > {0}, TRUE)", following, start.sql, end.sql)
        # A new version makes an old row overlap, so the healthy rows are looked at without the others.
        old = tree("SELECT {} AS overlap FROM {} AS t WHERE {}", flag, table.source, past.healthy(end))
        before = table.ask(tree("SELECT count(*) FROM {} AS t WHERE overlap", old), "earlier overlaps").value
        if excess := past.excesses([Flag(flag, end, before)], "overlapping ranges")[0]:
            names = ", ".join(field.column for field in key)
            claim = (
                f"{table.name(end)} runs past the next {start.label} of the same {names}, so the "
                "ranges overlap"
            )
            change = past.change(end, excess, "duplicates", claim, Detail.ROWS)
            closed = table.changing({end: following}, excess.flag)
            change.probe = Repair("with each range closed where the next one starts", {table.id: closed})
            change.subject = (*key, start, end)
            sql = render(tree("SELECT * FROM {} AS t QUALIFY {}", table.source, flag))
            statement = f"the ranges of {table.label} do not overlap for one {names}"
            change.invariants = [rules.custom(table.node, statement, sql, "structural", [end.column])]
            yield change


def next_start(key: list[Field], start: Field) -> Expr:
    return tree("lead({0}) OVER (PARTITION BY {1} ORDER BY {0})", start.sql, [field.sql for field in key])
