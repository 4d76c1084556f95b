"""What a field used to equal, add up to or follow closely: in its own row, across an edge, or in a model."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice
from typing import TYPE_CHECKING

import numpy as np

from rootcase.proof.inquiry import Inquiry
from rootcase.proof.rules import source_of
from rootcase.proof.tables.fields import Field, family_of
from rootcase.proof.tables.profile import row_hash
from rootcase.proof.tables.statistics import MIN_SAMPLE, middle, places, roundings, shown
from rootcase.proof.tables.table import Edge, Table, lookup
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.tree import FALSE, TRUE, Expr, all_of, cast, column, numbered, tree

if TYPE_CHECKING:
    from rootcase.proof.compare.past import Past

MAX_COLUMNS = 8
"""Of one table, that are tried as terms."""
MAX_PARTNERS = 3
MIN_DISTINCT = 5
"""Columns with fewer values than this can agree by chance."""
SAMPLE_ROWS = 400
LOOSE = 50
"""Half steps of rounding, that a total of rounded parts may be off by."""
_OPERATIONS = {
    "*": ("times", operator.mul),
    "/": ("divided by", operator.truediv),
    "+": ("plus", operator.add),
    "-": ("minus", operator.sub),
}


@dataclass(frozen=True, eq=False)
class Link:
    """How a row finds its partners in a relation: its own keys, each with theirs."""

    source: Expr
    pairs: Sequence[tuple[Expr, Expr]]


@dataclass(frozen=True, eq=False)
class Term:
    value: Expr
    """An aggregate over the partners, where there is a link."""
    link: Link | None
    label: str
    origins: frozenset[ColumnRef]
    shared_by: tuple[Field, ...] = ()
    """The key of this table's rows that all have the same value of it, where several do."""
    from_model: bool = False
    single: bool = False
    """It is one value of one row, and no sum, which would change with lost rows too."""

    @cached_property
    def sql(self) -> Expr:
        return lookup(self.link.source, self.link.pairs, self.value) if self.link else self.value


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
    loose: bool = False
    """It agrees only to a few steps of rounding, so it shows the wrong rows but not their values."""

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


def _weighted(value: Expr, weight: Field | None) -> Expr:
    return tree("sum(CAST({} AS DOUBLE) * {})", value, weight.position) if weight else tree("sum({})", value)


def _siblings(table: Table, key: Sequence[Field], value: Expr, weight: Field | None) -> Expr:
    return lookup(table.source, [(each.sql, each.sql) for each in key], _weighted(value, weight))


def find_partners(past: "Past", field: Field) -> list[Partner]:
    """Of a number or a time. They are mined on a sample of the healthy rows."""
    table = past.table
    if field in table.times:
        return list(_lags(past, field))
    if field not in table.quantities or table.now.rows < MIN_SAMPLE:
        return []
    own = [_own(table, each) for each in dict.fromkeys([*table.quantities[:MAX_COLUMNS], field])]
    terms = [*own, *_across(table)]
    with suppress(QueryError):  # The fault may keep a view from running.
        return _equalities(past, field, own, [*terms, *_in_models(past.inquiry, table)])
    return _equalities(past, field, own, terms)


def _origins(table: Table, *fields: Field) -> frozenset[ColumnRef]:
    return frozenset(ColumnRef(table.id, field.label.lower()) for field in fields)


def _own(table: Table, field: Field) -> Term:
    return Term(field.position, None, field.label, _origins(table, field), single=True)


def _linked(table: Table) -> list[Edge]:
    return [
        e
        for e in table.edges
        if e.far.table is not table and (e.near.is_key or e.far.is_key) and e.near.fields[0].family != "time"
    ]


def _across(table: Table) -> Iterator[Term]:
    for edge in _linked(table):
        far, single = edge.far.table, edge.far.is_key
        link, shared, fields = (
            Link(far.source, edge.pairs),
            () if edge.near.is_key else edge.near.fields,
            far.quantities[:MAX_COLUMNS],
        )
        for field in fields:
            total = tree("min({})" if far.own_id in edge.far.fields else "sum({})", field.position)
            yield Term(
                total,
                link,
                f"{'' if single else 'the sum of '}{far.name(field)}",
                _origins(far, field),
                shared,
                single=single,
            )
        for a, b in () if single else combinations(fields[:4], 2):
            yield Term(
                _weighted(a.sql, b), link, f"the sum of {far.name(a)} times {b.label}", _origins(far, a, b)
            )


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
        if not (key and columns):
            continue
        link = Link(source_of(node), [(key[1].text, cast(column(key[0]), "VARCHAR"))])
        for name, ref in refs.items():
            feeds = (
                _feeds(inquiry, ref)
                if family_of(columns[name]) == "number" and not lineage.origins(ref)
                else None
            )
            if (
                feeds
                and all(each.asset != table.id for each in feeds)
                and not inquiry.session.pii.covers(*ref)
            ):
                value = tree("min(CAST({} AS DOUBLE))", column(name))
                yield Term(
                    value,
                    link,
                    f"{node.label}.{name}",
                    feeds,
                    () if table.is_key(key[1]) else (key[1],),
                    from_model=True,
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


def _joined(table: Table, rows: Expr, terms: Sequence[Term]) -> tuple[Expr, list[Expr]]:
    """A SELECT of nothing yet, in which each link is joined once, and each term's value in it."""
    select, cells = tree("SELECT 1 FROM {} AS t", rows), {term: term.value for term in terms}
    for number, link in enumerate(dict.fromkeys(term.link for term in terms if term.link)):
        own, name = [term for term in terms if term.link is link], f"link{number}"
        keys = [theirs for _, theirs in link.pairs]
        groups = tree(
            "SELECT {}, {} FROM {} AS t GROUP BY {}",
            numbered(keys, "k"),
            numbered(t.value for t in own),
            link.source,
            keys,
        )
        on = all_of(
            tree("{} = {}", column(f"k{index}", name), ours) for index, (ours, _) in enumerate(link.pairs)
        )
        select.append(
            "joins", tree("SELECT 1 FROM t LEFT JOIN {} AS {} ON {}", groups, name, on).args["joins"][0]
        )
        cells |= {term: column(f"c{index}", name) for index, term in enumerate(own)}
    return select, list(cells.values())


def _equalities(past: "Past", field: Field, own: list[Term], terms: list[Term]) -> list[Partner]:
    """The sample does not depend on the field, so that one query serves all the fields of a table."""
    table, itself = past.table, _origins(past.table, field)
    sums = {
        (key, each, weight): Term(_weighted(each.position, weight), link, "", itself)
        for key in dict.fromkeys(term.shared_by for term in terms if term.shared_by)
        for link in [Link(table.source, [(each.sql, each.sql) for each in key])]
        for each in dict.fromkeys([*table.quantities[:MAX_COLUMNS], field])
        for weight in (None, *table.quantities[:4])
        if weight != each
    }
    some = tree(
        "SELECT * FROM {} AS t WHERE {} ORDER BY {} LIMIT {}",
        table.source,
        _reference(past, field),
        row_hash(table.fields),
        SAMPLE_ROWS,
    )
    select, cells = _joined(table, some, [*terms, *sums.values()])
    select.set("expressions", numbered(cast(cell, "DOUBLE") for cell in cells))
    place = next(index for index, term in enumerate(own) if term.origins == itself)
    rows = table.ask(select, f"what the numbers of {table.label} agree with").rows if len(terms) > 1 else []
    rows = sorted(
        (row for row in rows if row[place] and all(abs(each or 0) < 1e300 for each in row)),
        key=lambda row: hash(row[place] + 0.5) % 9973,
    )
    if len(rows) < MIN_SAMPLE:
        return []
    values = dict(zip([*terms, *sums.values()], zip(*rows, strict=True), strict=True))
    left, terms = values[own[place]], [term for term in terms if not term.origins & itself]
    digits = places(left)
    tolerance = 0.501 * 10.0**-digits if digits is not None else 1e-9 * max(map(abs, left))
    found: list[Partner] = []

    def add(term: Term, ratio: float, summed: bool = False, weight: Field | None = None) -> None:
        if ratio != 1:
            term = replace(
                term,
                value=tree("{} * {}", cast(term.sql, "DOUBLE"), ratio),
                link=None,
                label=f"{shown(ratio)} times {term.label}",
            )
        found.append(Partner(table, field, term, (-tolerance, tolerance), summed, weight))

    def unused(*some: Term) -> bool:
        return len(found) < MAX_PARTNERS and not any(
            t.origins & each.term.origins for each in found for t in some
        )

    for term in terms:
        for (key, each, weight), total in sums.items():
            if (
                (key, each) == (term.shared_by, field)
                and unused(term)
                and (ratio := _ratio(values[total], values[term], tolerance))
            ):
                add(term, ratio, True, weight)
        if unused(term) and (ratio := _ratio(left, values[term], tolerance)):
            add(term, ratio)
    for sign, (word, operation) in _OPERATIONS.items():
        with np.errstate(all="ignore"):
            columns = np.array([values[term] for term in terms], dtype=float).reshape(len(terms), len(rows))
            combined = operation(columns[:, None, :], columns[None, :, :])
            # Only a pair whose ratio to the field stays the same from row to row is worth a closer look.
            ratios = np.array(left) / combined
            same = (np.abs(ratios[..., 1:] / ratios[..., :-1] - 1) < 0.01).sum(axis=2)
        for i, j in np.argwhere(same >= np.maximum(MIN_SAMPLE / 2, np.isfinite(ratios).sum(axis=2) / 4)):
            a, b = terms[i], terms[j]
            if (sign in "/-" or i < j) and not a.origins & b.origins and unused(a, b):
                right = [float(each) if np.isfinite(each) else None for each in combined[i, j]]
                if ratio := _ratio(left, right, tolerance):
                    divisor = tree("nullif({}, 0)", b.sql) if sign == "/" else b.sql
                    sql = tree(f"CAST({{}} AS DOUBLE) {sign} {{}}", a.sql, divisor)
                    modelled = a.from_model or b.from_model
                    add(
                        Term(sql, None, f"{a.label} {word} {b.label}", a.origins | b.origins, (), modelled),
                        ratio,
                    )
    for term in terms if digits and not found else ():
        if _ratio(left, values[term], LOOSE * tolerance) == 1:
            return [Partner(table, field, term, (-LOOSE * tolerance, LOOSE * tolerance), loose=True)]
    return found


def _ratio(left: Iterable[float | None], right: Iterable[float | None], tolerance: float) -> float | None:
    """The simplest constant by which the right side gives the left in most rows, to its last digit."""
    filled = ((a, b) for a, b in zip(left, right, strict=True) if a and b)
    first = list(islice(filled, MIN_SAMPLE))
    estimate = middle([a / b for a, b in first]) if len(first) == MIN_SAMPLE else 0
    near = sum(abs(a - b * estimate) <= 2 * tolerance + 0.01 * abs(a) for a, b in first)
    if not estimate or 2 * near <= len(first):
        return None
    pairs = [*first, *filled]
    best, most = None, 0.0
    for ratio in list(roundings(estimate))[:4]:
        if 2 * sum(abs(a - b * ratio) <= tolerance for a, b in first) > len(first):
            agreeing = [a for a, b in pairs if abs(a - b * ratio) <= tolerance]
            # A constant that was fitted could make a few values agree by itself.
            needed = MIN_DISTINCT if math.log10(abs(ratio)).is_integer() else MIN_SAMPLE
            if (
                len(agreeing) > max(most, 0.6 * len(pairs))
                and len({round(each / (2 * tolerance)) for each in agreeing}) >= needed
            ):
                best, most = ratio, len(agreeing)
    return best


def _lags(past: "Past", field: Field) -> Iterator[Partner]:
    """Other times of the same event, which this one kept within a band that is narrow beside its own
    range."""
    table, stats = past.table, past.before(field)
    terms = [_own(table, each) for each in table.times[:MAX_COLUMNS] if each.label != field.label]
    for edge in _linked(table):
        far = edge.far.table
        link = Link(far.source, edge.pairs)
        terms += [
            Term(tree("min({})", f.position), link, far.name(f), _origins(far, f), single=edge.far.is_key)
            for f in far.times[:4]
        ]
    if not terms or not stats or not stats.bulk:
        return
    select, cells = _joined(
        table, tree("SELECT * FROM {} AS t WHERE {}", table.source, _reference(past, field)), terms
    )
    lags = [tree("{} - {}", field.position, cell) for cell in cells]
    select.set(
        "expressions", [tree(f"{each}({{}})", lag) for lag in lags for each in ("count", "min", "max")]
    )
    found = table.ask(select, f"how {table.name(field)} follows other times").one
    bands = [
        (high - low, index, low, high)
        for index, (rows, low, high) in enumerate(zip(found[::3], found[1::3], found[2::3], strict=True))
        if rows >= MIN_SAMPLE and 4 * (high - low) < stats.bulk[1] - stats.bulk[0]
    ]
    for _, index, low, high in sorted(bands)[: MAX_PARTNERS + 1]:
        yield Partner(table, field, terms[index], (low, high))
