"""Candidate rules across an edge: references, a row for each parent, and conserved sums."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product

from rootcase.proof import rules
from rootcase.proof.baseline.records import Learned
from rootcase.proof.tables.edges import Edge
from rootcase.proof.tables.fields import Field
from rootcase.proof.baseline.mining.sample import MIN_ROWS, Sample

MAX_QUANTITIES = 4
FACTORS = {"": "", " * 100": " times 100", " / 100": " divided by 100"}
MIN_DISTINCT = 10
"""A total with fewer values than this can match by chance."""


def references(sample: Sample, unmatched: Mapping[str, int]) -> Iterator[Learned]:
    for edge in sample.edges:
        near, far = edge.near, edge.far
        alike = all(a.family == b.family != "time" for a, b in zip(near.fields, far.fields, strict=True))
        if not alike or unmatched[edge.id] or min(map(sample.filled, near.fields)) < MIN_ROWS:
            continue
        own_id = near.fields[0].key in near.table.now.own_ids and len(near.fields) == 1
        if _come_together(sample, edge) if own_id else edge.points_to_parent:
            rule = rules.references(near.table.node, near.columns, far.table.node, far.columns, "learned")
            yield Learned(shape="references", subject=edge.id, invariant=rule, flag=edge.unmatched)


def _come_together(sample: Sample, edge: Edge) -> bool:
    """Whether the newest parents have as many children as the rest, as orders do and customers do not."""
    table, (key, pointer) = sample.table, edge.pairs[0]
    if table.clock is None:
        return False
    children = f"SELECT {pointer} AS key, count(*) AS n FROM {edge.far.table.source} AS t GROUP BY 1"
    ranked = (
        f"SELECT n, percent_rank() OVER (ORDER BY {table.clock.sql}) AS rank "
        f"FROM {table.source} AS t JOIN ({children}) AS c ON c.key = {key}"
    )
    newest, usual, single = table.ask(
        f"SELECT avg(n) FILTER (rank > 0.9), avg(n), avg((n = 1)::INT) FROM ({ranked})",
        f"the rows of {edge.far.table.label} for each of {table.label}",
    ).one
    # Had chance dealt the children out, parents with none would be 1/mean as common as those with one.
    telling = usual and single * table.now.rows / usual >= 10
    return bool(telling and newest and newest >= 0.8 * usual)


def sums(sample: Sample, samples: Mapping[str, Sample]) -> Iterator[Learned]:
    """Each table gets its own side of a conserved sum, since either can be the one at fault."""
    for edge in sample.edges:
        if len(edge.near.fields) > 1 or edge.near.table is edge.far.table:
            continue
        for down in (edge, edge.reverse):
            if down.near.fields[0].key in down.near.table.now.own_ids:
                parent, child = samples[down.near.table.id], samples[down.far.table.id]
                for total, terms, factor in _conserved(down, parent, child):
                    yield _sum(sample, down, total, terms, factor)
                break


def _conserved(down: Edge, parent: Sample, child: Sample) -> Iterator[tuple[Field, tuple[Field, ...], str]]:
    totals = [f for f in parent.quantities if parent.table.stats(f).distinct >= MIN_DISTINCT][:MAX_QUANTITIES]
    parts = child.quantities[:MAX_QUANTITIES]
    terms: list[tuple[Field, ...]] = [*combinations(parts, 1), *combinations(parts, 2)]
    tried = list(product(totals, range(len(terms)), FACTORS))
    if not tried:
        return
    key, pointer = down.pairs[0]
    added = ", ".join(f"{_added(each)} AS s{index}" for index, each in enumerate(terms))
    differ = ", ".join(f"bool_or({_differs(total, f'c.s{index}{factor}')})" for total, index, factor in tried)
    matched, *broken = parent.table.ask(
        f"SELECT count(*), {differ} FROM {parent.table.source} AS t "
        f"JOIN (SELECT {pointer} AS key, {added} FROM {child.table.source} AS t GROUP BY 1) AS c "
        f"ON c.key = {key}",
        f"the sums of {child.table.label} for each of {parent.table.label}",
    ).one
    for (total, index, factor), differs in zip(tried, broken, strict=True):
        if matched >= MIN_ROWS and differs is False:
            yield total, terms[index], factor


def _sum(sample: Sample, down: Edge, total: Field, terms: tuple[Field, ...], factor: str) -> Learned:
    parent, child, (key, pointer) = down.near.table, down.far.table, down.pairs[0]
    added = f"SELECT {pointer} AS key, {_added(terms)}{factor} AS total FROM {child.source} AS t GROUP BY 1"
    wrong = (
        f"SELECT c.key FROM {parent.source} AS t JOIN ({added}) AS c ON c.key = {key} "
        f"WHERE {_differs(total, 'c.total')}"
    )
    statement = (
        f"{parent.name(total)} is the sum of {child.label}.{' times '.join(f.label for f in terms)}"
        f"{FACTORS[factor]} for each {down.near.columns[0]}"
    )
    is_parent = sample.table is parent
    own, other = ((total,), terms) if is_parent else (terms, (total,))
    rule = sample.flagged("sum", own, statement, f"{key if is_parent else pointer} IN ({wrong})")
    rule.invariant.other_asset = (child if is_parent else parent).id
    rule.invariant.other_columns = [field.column for field in other]
    rule.subject = statement
    rule.promotable = is_parent
    return rule


def _added(terms: tuple[Field, ...]) -> str:
    return f"sum({' * '.join(f'CAST({field.sql} AS DOUBLE)' for field in terms)})"


def _differs(total: Field, added: str) -> str:
    """By more than rounding to the total's last place."""
    return f"abs(CAST({total.sql} AS DOUBLE) - {added}) > {0.51 if total.integer else 0.0051}"
