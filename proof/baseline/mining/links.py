"""Candidate rules across an edge: references, a row for each parent, and conserved sums."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product

from rootcase.proof.baseline.mining.sample import MIN_ROWS, Sample, learned
from rootcase.proof.baseline.records import Learned
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.joins import Edge
from rootcase.warehouse.sql.tree import Expr, column, count_if, numbered, tree

MAX_QUANTITIES = 4
FACTORS = {1: "", 100: " times 100", 0.01: " divided by 100"}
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
            yield learned("references", edge.id, rule, edge.unmatched)


def _come_together(sample: Sample, edge: Edge) -> bool:
    """Whether the newest parents have as many children as the rest, as orders do and customers do not."""
    table = sample.table
    if table.clock is None or not table.stats(table.clock).quantiles:
        return False
    children, newer = edge.lookup(tree("1"), "count"), table.stats(table.clock).quantiles[-2]
    cells = [
        tree("avg(CASE WHEN {} >= {} THEN {} END)", table.clock.position, newer, children),
        tree("avg({})", children),
        tree("avg(CAST({} = 1 AS INT))", children),
    ]
    newest, usual, single = sample.measure(f"the rows of {edge.far.table.label} for each", cells)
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


def _conserved(down: Edge, parent: Sample, child: Sample) -> Iterator[tuple[Field, tuple[Field, ...], float]]:
    totals = [f for f in parent.quantities if parent.table.stats(f).distinct >= MIN_DISTINCT][:MAX_QUANTITIES]
    parts = child.quantities[:MAX_QUANTITIES]
    tried = list(product(totals, [*combinations(parts, 1), *combinations(parts, 2)], FACTORS))
    if not tried:
        return
    terms = list(dict.fromkeys(each for _, each, _ in tried))
    (key, pointer), sums = down.pairs[0], numbered(tree("sum({})", _product(each)) for each in terms)
    differ = [
        count_if(_differs(total, column(f"c{terms.index(each)}", "c"), factor))
        for total, each, factor in tried
    ]
    select = (
        "SELECT count(*), {} FROM {} AS t JOIN (SELECT {} AS k, {} FROM {} AS t GROUP BY 1) AS c ON c.k = {}"
    )
    query = tree(select, differ, parent.table.source, pointer, sums, child.table.source, key)
    matched, *broken = parent.table.ask(
        query, f"the sums of {child.table.label} for each of {parent.table.label}"
    ).one
    yield from (each for each, rows in zip(tried, broken, strict=True) if matched >= MIN_ROWS and not rows)


def _sum(sample: Sample, down: Edge, total: Field, terms: tuple[Field, ...], factor: float) -> Learned:
    parent, child = down.near.table, down.far.table
    wrong = _differs(total, down.lookup(_product(terms), "sum"), factor)
    statement = (
        f"{parent.name(total)} is the sum of {child.label}.{' times '.join(f.label for f in terms)}"
        f"{FACTORS[factor]} for each {down.near.columns[0]}"
    )
    is_parent = sample.table is parent
    own, other = ((total,), terms) if is_parent else (terms, (total,))
    key, pointer = down.pairs[0]
    theirs = tree("{} IN (SELECT {} FROM {} AS t WHERE {})", pointer, key, parent.source, wrong)
    rule = sample.flagged("sum", own, statement, wrong if is_parent else theirs)
    rule.invariant.other_asset = (child if is_parent else parent).id
    rule.invariant.other_columns = [field.column for field in other]
    rule.subject = statement
    rule.promotable = is_parent
    return rule


def _product(terms: tuple[Field, ...]) -> Expr:
    return tree(" * ".join(["CAST({} AS DOUBLE)"] * len(terms)), *(field.sql for field in terms))


def _differs(total: Field, added: Expr, factor: float) -> Expr:
    """By more than rounding to the total's last place."""
    return tree(
        "abs(CAST({} AS DOUBLE) - {} * {}) > {}", total.sql, added, factor, 0.51 if total.integer else 0.0051
    )
