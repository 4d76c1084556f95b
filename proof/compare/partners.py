"""What a field used to equal, add up to or follow closely: in its own row, across an edge, or in a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from operator import add, mul, sub, truediv
from typing import TYPE_CHECKING

from rootcase.proof.inquiry import Inquiry
from rootcase.proof.rules import source_of
from rootcase.proof.tables.fields import Field, family_of
from rootcase.proof.tables.statistics import MIN_SAMPLE, middle, places, roundings, shown
from rootcase.proof.tables.table import Edge, Table, lookup
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.tree import FALSE, TRUE, Expr, cast, column, tree

if TYPE_CHECKING:
    from rootcase.proof.compare.past import Past

MAX_COLUMNS = 8
"""Of one table, that are tried as terms."""
MAX_PARTNERS = 3
MIN_DISTINCT = 5
"""Columns with fewer values than this can agree by chance."""
FIRST_ROWS = 24
_OPERATIONS = {"*": ("times", mul), "/": ("divided by", truediv), "+": ("plus", add), "-": ("minus", sub)}


@dataclass(frozen=True, eq=False)
class Term:
    sql: Expr
    label: str
    origins: frozenset[ColumnRef]
    shared_by: tuple[Field, ...] = ()
    """The key of this table's rows that all have the same value of it, where several do."""
    from_model: bool = False
    single: bool = False
    """It is one value of one row, and no sum, which would change with lost rows too."""


@dataclass(frozen=True, eq=False)
class Partner:
    table: Table
    field: Field
    term: Term
    band: tuple[float, float]
    """What the field's position minus the term was, in healthy rows."""
    summed: bool = False
    """The term is what the field adds up to over the rows that share it."""
    weight: Field | None = None

    @property
    def label(self) -> str:
        if not self.summed:
            return self.term.label
        times = f", times {self.weight.label}," if self.weight else ""
        return f"{self.term.label}, which it{times} adds up to"

    def gap(self, value: Expr | None = None) -> Expr:
        """By how much the row, with this value in the field, exceeds the partner. Null where it has none."""
        own = self.field.position_of(self.field.sql if value is None else value)
        if not self.summed:
            return tree("{} - {}", own, self.term.sql)
        total = tree("{} - {}", _siblings(self.table, self.term.shared_by, own, self.weight), self.term.sql)
        return tree("{} / nullif({}, 0)", total, self.weight.position) if self.weight else total

    @property
    def expected(self) -> Expr:
        """The position that would agree, if the other rows are right."""
        if not self.summed:
            return self.term.sql
        own = tree("coalesce({}, 0)", self.field.position)
        return tree("{} - {}", own, self.gap(own))

    @property
    def totals(self) -> list[Expr]:
        """Where it is summed: what the rows add up to, what they should, and how many they are."""
        key, own = self.term.shared_by, self.field.position
        return (
            [
                _siblings(self.table, key, own, self.weight),
                self.term.sql,
                _siblings(self.table, key, tree("1"), self.weight),
            ]
            if self.summed
            else []
        )

    def rounded(self, past: "Past") -> Expr:
        """The value that would agree, to the field's usual places."""
        digits = places(past.usual(self.field))
        return self.expected if digits is None else tree("round({}, {})", self.expected, digits)

    def disagrees(self, value: Expr | None = None) -> Expr:
        return tree("coalesce({} NOT BETWEEN {} AND {}, FALSE)", self.gap(value), *self.band)

    def takes(self, value: Expr) -> Expr:
        """Whether the row would agree with this value in it, and the other rows as they are."""
        return tree("{} - {} BETWEEN {} AND {}", self.field.position_of(value), self.expected, *self.band)


def _siblings(table: Table, key: Sequence[Field], value: Expr, weight: Field | None) -> Expr:
    part = tree("CAST({} AS DOUBLE) * {}", value, weight.position) if weight else value
    return lookup(table.source, [(each.sql, each.sql) for each in key], tree("sum({})", part))


def find_partners(past: "Past", field: Field) -> list[Partner]:
    """Of a number or a time. They are mined on a sample of the healthy rows."""
    table = past.table
    if field in table.times:
        return list(_lags(past, field))
    if field not in table.quantities or table.now.rows < MIN_SAMPLE:
        return []
    own = [_own(table, each) for each in table.quantities[:MAX_COLUMNS]]
    return _equalities(past, field, [*own, *_across(table), *_in_models(past.inquiry, table)])


def _origins(table: Table, *fields: Field) -> frozenset[ColumnRef]:
    return frozenset(ColumnRef(table.id, field.label.lower()) for field in fields)


def _own(table: Table, field: Field) -> Term:
    return Term(field.position, field.label, _origins(table, field), single=True)


def _linked(table: Table) -> list[Edge]:
    return [
        e
        for e in table.edges
        if e.far.table is not table and (e.near.is_key or e.far.is_key) and e.near.fields[0].family != "time"
    ]


def _across(table: Table) -> Iterator[Term]:
    for edge in _linked(table):
        far, shared = edge.far.table, () if edge.near.is_key else edge.near.fields
        fields, each = far.quantities[:MAX_COLUMNS], "" if edge.far.is_key else "the sum of "
        for field in fields:
            total = edge.lookup(field.position, "min" if far.own_id in edge.far.fields else "sum")
            yield Term(
                total, f"{each}{far.name(field)}", _origins(far, field), shared, single=edge.far.is_key
            )
        for a, b in () if edge.far.is_key else combinations(fields[:4], 2):
            product = edge.lookup(tree("CAST({} AS DOUBLE) * {}", a.sql, b.sql), "sum")
            yield Term(product, f"the sum of {far.name(a)} times {b.label}", _origins(far, a, b))


def _in_models(inquiry: Inquiry, table: Table) -> Iterator[Term]:
    """Numbers that a model computes from other tables, for a key of this one."""
    lineage, found = inquiry.session.lineage, 0
    keys = {ColumnRef(table.id, table.own_id.column.lower()): table.own_id} if table.own_id else {}
    for edge in (edge for edge in table.parents if len(edge.near.fields) == 1):
        keys[ColumnRef(edge.far.table.id, edge.far.columns[0].lower())] = edge.near.fields[0]
    for node in (node for node in inquiry.path if node.kind == "model" and node.relation and node.sql):
        columns = inquiry.session.warehouse.columns(node.relation) if node.relation else None
        refs = {name: ColumnRef(node.id, name.lower()) for name in columns or ()}
        key = next(
            ((n, keys[o]) for n, ref in refs.items() for o in sorted(lineage.origins(ref)) if o in keys), None
        )
        for name, ref in refs.items():
            if not (key and columns) or family_of(columns[name]) != "number" or lineage.origins(ref):
                continue
            feeds = _feeds(inquiry, ref)
            if (
                feeds
                and all(each.asset != table.id for each in feeds)
                and not inquiry.session.pii.covers(*ref)
            ):
                pair = (key[1].text, cast(column(key[0]), "VARCHAR"))
                value = lookup(source_of(node), [pair], tree("min(CAST({} AS DOUBLE))", column(name)))
                yield Term(
                    value, f"{node.label}.{name}", feeds, () if table.is_key(key[1]) else (key[1],), True
                )
                if (found := found + 1) == MAX_COLUMNS:
                    return


def _feeds(inquiry: Inquiry, ref: ColumnRef) -> frozenset[ColumnRef]:
    if ref.asset in inquiry.tables:
        return frozenset([ref])
    return frozenset().union(
        *(_feeds(inquiry, each) for each in inquiry.session.lineage.derivation(ref).feeds)
    )


def _reference(past: "Past", field: Field) -> Expr:
    healthy = past.healthy(field)
    return TRUE if healthy is FALSE else healthy


def _equalities(past: "Past", field: Field, terms: list[Term]) -> list[Partner]:
    table, itself = past.table, _origins(past.table, field)
    terms = [term for term in terms if not term.origins & itself]
    weights = [None, *(each for each in table.quantities[:4] if each != field)]
    sums = [
        (key, weight)
        for key in dict.fromkeys(t.shared_by for t in terms if t.shared_by)
        for weight in weights
    ]
    cells = [
        field.position,
        *(term.sql for term in terms),
        *(_siblings(table, k, field.position, w) for k, w in sums),
    ]
    rows = (
        table.sample(cells, _reference(past, field), f"what {table.name(field)} agrees with") if terms else []
    )
    rows = [row for row in rows if row[0] and all(abs(each or 0) < 1e300 for each in row)]
    if len(rows) < MIN_SAMPLE:
        return []
    own, *others = zip(*rows, strict=True)
    values = dict(zip(terms, others, strict=False))
    digits = places(own)
    tolerance = 0.501 * 10.0**-digits if digits is not None else 1e-9 * max(map(abs, own))
    found: list[Partner] = []

    def consider(
        term: Term, left: Sequence[float | None], right: Sequence[float | None], **how: object
    ) -> None:
        if len(found) < MAX_PARTNERS and (ratio := _ratio(left, right, tolerance)):
            if ratio != 1:
                term = replace(
                    term,
                    sql=tree("{} * {}", cast(term.sql, "DOUBLE"), ratio),
                    label=f"{shown(ratio)} times {term.label}",
                )
            found.append(replace(Partner(table, field, term, (-tolerance, tolerance)), **how))  # type: ignore[arg-type]

    def unused(*some: Term) -> bool:
        return not any(term.origins & each.term.origins for each in found for term in some)

    for term in terms:
        for (key, weight), totals in zip(sums, others[len(terms) :], strict=True):
            if key == term.shared_by and unused(term):
                consider(term, totals, values[term], summed=True, weight=weight)
        if unused(term):
            consider(term, own, values[term])
    for a, b in permutations(terms, 2):
        for sign, (word, operation) in _OPERATIONS.items():
            if (
                unused(a, b)
                and not a.origins & b.origins
                and (sign in "/-" or terms.index(a) < terms.index(b))
            ):
                pairs = zip(values[a], values[b], strict=True)
                first = [
                    None if x is None or y is None or (sign == "/" and not y) else operation(x, y)
                    for x, y in pairs
                ]
                right = tree("nullif({}, 0)", b.sql) if sign == "/" else b.sql
                sql = tree(f"CAST({{}} AS DOUBLE) {sign} {{}}", a.sql, right)
                consider(
                    Term(
                        sql,
                        f"{a.label} {word} {b.label}",
                        a.origins | b.origins,
                        (),
                        a.from_model or b.from_model,
                    ),
                    own,
                    first,
                )
    return found


def _ratio(left: Sequence[float | None], right: Sequence[float | None], tolerance: float) -> float | None:
    """The simplest constant by which the right side gives the left in most rows, to its last digit."""
    pairs = [(a, b) for a, b in zip(left, right, strict=True) if a and b]
    if len(pairs) < MIN_SAMPLE:
        return None
    first = pairs[:FIRST_ROWS]
    common = Counter(float(f"{a / b:.2g}") for a, b in first).most_common(1)[0][0]
    estimate = middle([a / b for a, b in first if float(f"{a / b:.2g}") == common])
    best, most = None, 0.0
    for ratio in list(roundings(estimate))[:4]:
        if 2 * sum(abs(a - b * ratio) <= tolerance for a, b in first) > len(first):
            agreeing = [a for a, b in pairs if abs(a - b * ratio) <= tolerance]
            if len(agreeing) > max(most, 0.6 * len(pairs)) and len(set(agreeing)) >= MIN_DISTINCT:
                best, most = ratio, len(agreeing)
    return best


def _lags(past: "Past", field: Field) -> Iterator[Partner]:
    """Other times of the same event, which this one kept within a band that is narrow beside its own range."""
    table, stats = past.table, past.before(field)
    terms = [_own(table, each) for each in table.times[:MAX_COLUMNS] if each.label != field.label]
    for edge in _linked(table):
        far = edge.far.table
        terms += [
            Term(edge.lookup(f.position), far.name(f), _origins(far, f), single=edge.far.is_key)
            for f in far.times[:4]
        ]
    if not terms or not stats or not stats.bulk:
        return
    lags = [tree("{} - {}", field.position, term.sql) for term in terms]
    cells = [tree(f"{each}({{}})", lag) for lag in lags for each in ("count", "min", "max")]
    found = table.aggregate(cells, f"how {table.name(field)} follows other times", _reference(past, field))
    bands = [
        (high - low, index, low, high)
        for index, (rows, low, high) in enumerate(zip(found[::3], found[1::3], found[2::3], strict=True))
        if rows >= MIN_SAMPLE and 4 * (high - low) < stats.bulk[1] - stats.bulk[0]
    ]
    for _, index, low, high in sorted(bands)[: MAX_PARTNERS + 1]:
        yield Partner(table, field, terms[index], (low, high))
