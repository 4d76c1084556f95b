"""Turning the equalities of a query into joins between the parents' own columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

from sqlglot import exp

from rootcase.warehouse.lineage.graph import ColumnRef, Join
from rootcase.warehouse.lineage.values import NOTHING, Place, Value

Pair = tuple[Value, Value]
MAX_KEYS = 16
"""How many readings of one key are kept, when COALESCE or a union gives each column several."""


def pair_up(pairs: Sequence[Pair], *, raw: bool, bounds: Pair = (NOTHING, NOTHING)) -> Iterator[Join]:
    """One join for each pair of assets that the (left, right) values copy from."""
    for left_asset, right_asset in product(_assets(p[0] for p in pairs), _assets(p[1] for p in pairs)):
        choices = [list(product(_of(left, left_asset), _of(right, right_asset))) for left, right in pairs]
        # Part of a composite key still has to be covered, but need not be unique.
        whole = all(choices)
        unique = frozenset().union(*(right.raw for _, right in pairs))
        low, high = (_of(bound, right_asset) for bound in bounds)
        for key in islice(product(*filter(None, choices)), MAX_KEYS):
            if key:
                left, right = zip(*dict.fromkeys(key), strict=True)
                between = (low[0], high[0]) if low and high and low[0] != high[0] else ()
                right_raw = raw and whole and unique.issuperset(right)
                if right_raw or left != right:  # a column always covers itself
                    yield Join(left, right, right_raw, between)


def _assets(values: Iterator[Value]) -> list[str]:
    return sorted({ref.asset for value in values for ref in value.copies})


def _of(value: Value, asset: str) -> list[ColumnRef]:
    return sorted(ref for ref in value.copies if ref.asset == asset)


def joins_in(
    condition: exp.Expr,
    value_of: Callable[[exp.Expr], Value],
    is_raw: Callable[[Place], bool],
    *,
    flip: bool = False,
) -> Iterator[Join]:
    """The joins in an ON or WHERE. The later or more deeply nested relation is the one looked up."""
    pairs: defaultdict[Place, list[Pair]] = defaultdict(list)
    for term in _terms(condition, exp.And):
        if isinstance(term, exp.Or):
            for option in _terms(term, exp.Or):
                yield from joins_in(option, value_of, lambda _: False, flip=flip)
        elif isinstance(term, exp.EQ | exp.NullSafeEQ):
            for one, other in _equated(term):
                sides = [value_of(one), value_of(other)]
                if all(side.places for side in sides) and max(sides[0].places) != max(sides[1].places):
                    left, right = sorted(sides, key=lambda side: max(side.places), reverse=flip)
                    pairs[max(right.places)].append((left, right))
    for place, found in pairs.items():
        yield from pair_up(found, raw=is_raw(place), bounds=_bounds(condition, place, value_of))


def _terms(condition: exp.Expr, connector: type[exp.Connector]) -> Iterator[exp.Expr]:
    stack = [condition]
    while stack:
        term = stack.pop()
        if isinstance(term, exp.Paren):
            stack.append(term.this)
        elif isinstance(term, connector):
            stack += [term.expression, term.this]
        else:
            yield term


def _equated(term: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    if term.find(exp.Query):
        return []
    if isinstance(term.this, exp.Tuple) and isinstance(term.expression, exp.Tuple):
        return list(zip(term.this.expressions, term.expression.expressions, strict=False))
    return [(term.this, term.expression)]


def _bounds(condition: exp.Expr, place: Place, value_of: Callable[[exp.Expr], Value]) -> Pair:
    """The looked-up relation's columns that the condition puts below and above another's."""
    ordered = []
    for term in condition.walk(prune=lambda node: isinstance(node, exp.Query)):
        if isinstance(term, exp.Between):
            ordered += [(term.args["low"], term.this), (term.this, term.args["high"])]
        elif isinstance(term, exp.LT | exp.LTE):
            ordered.append((term.this, term.expression))
        elif isinstance(term, exp.GT | exp.GTE):
            ordered.append((term.expression, term.this))
    low = high = NOTHING
    for smaller, larger in ((value_of(a), value_of(b)) for a, b in ordered):
        if place in smaller.places - larger.places and larger.places:
            low = smaller
        elif place in larger.places - smaller.places and smaller.places:
            high = larger
    return low, high
