"""A factor or an offset, and the simplest one that turns right values into the present ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from rootcase.cases.wording import count
from rootcase.proof.compare.past import Past
from rootcase.proof.explain.fit import Fit
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.regions import DAY, HOUR
from rootcase.proof.tables.statistics import middle, places, roundings, shown
from rootcase.warehouse.sql.tree import Expr, all_of, tree

MIN_DISTINCT = 3
"""Fewer values than this fit a factor and an offset alike, so only a power of ten or a sign is believed."""
MIN_FACTOR = 2
"""Prices and habits really move by less than this, so only a partner can show such a factor to be a fault."""
MOST = 0.6
_INVERSE = {"times": "/", "over": "*", "plus": "-"}
UNITS = {"day": DAY, "hour": HOUR, "minute": HOUR // 60, "second": HOUR // 3600}

How = Literal["times", "over", "plus"]
Pairs = Sequence[tuple[float, float]]
"""Present values, each with its right one."""


@dataclass(frozen=True)
class Transform:
    how: How
    amount: float

    def applied(self, right: float) -> float:
        return {
            "times": right * self.amount,
            "over": right / (self.amount or 1),
            "plus": right + self.amount,
        }[self.how]

    def undone(self, present: float) -> float:
        return {
            "times": present / (self.amount or 1),
            "over": present * self.amount,
            "plus": present - self.amount,
        }[self.how]

    @property
    def is_round(self) -> bool:
        return self.how != "plus" and math.log10(abs(self.amount)).is_integer()

    def undo(self, past: Past, field: Field) -> Expr:
        if field.family == "time":
            return field.typed(tree("{} - to_microseconds({})", field.sql, int(self.amount)))
        amount = int(self.amount) if self.amount.is_integer() else self.amount
        value = tree(f"{{}} {_INVERSE[self.how]} {{}}", field.sql, amount)
        digits = field.places if field.places is not None else places(past.usual(field))
        return field.typed(value if digits is None else tree("round({}, {})", value, digits))

    def _words(self, field: Field) -> tuple[str, str, str, str]:
        """Its kind, what was measured, what that means once it is proven, and how it is undone."""
        size, up = shown(abs(self.amount)), self.amount > 0
        if field.family == "time":
            unit = next((unit for unit, length in UNITS.items() if self.amount % length == 0), "second")
            span = count(round(abs(self.amount) / UNITS[unit]), unit)
            measured = f"is {span} {'later' if up else 'earlier'} than expected"
            return "clock_shift", measured, f"is {span} too {'late' if up else 'early'}", "moved back"
        if self.how == "plus":
            measured = f"is {size} {'above' if up else 'below'} its expected value"
            undoes = f"{'lowered' if up else 'raised'} by {size}"
            return "offset", measured, f"is {size} too {'high' if up else 'low'}", undoes
        if self.amount == -1:
            return "sign", "is the negative of its expected value", "has the wrong sign", "flipped back"
        times, factor = self.how == "times", f"{self.applied(1):.4g}"
        return (
            "scale",
            f"is {shown(self.amount) if times else f'about {factor}'} times its expected value",
            f"is {size} times too {'large' if times else 'small'}"
            if self.amount > 1
            else f"is about {factor} times its right value",
            f"{'divided' if times else 'multiplied'} by {shown(self.amount)}",
        )

    def fit(self, past: Past, field: Field, rows: Expr, witness: str) -> Fit:
        name, (kind, measured, proven, undoes) = past.table.name(field), self._words(field)
        moved = tree("{} <> 0" if self.how != "plus" else "{} IS NOT NULL", field.sql)
        return Fit(
            kind,
            f"{name} {measured}",
            witness,
            f"with {field.label} {undoes}",
            {field: self.undo(past, field)},
            all_of([rows, moved]),
            patch=f"Convert {name} back",
            once_proven=f"{name} {proven}",
        )


def as_factors(factor: float) -> list[tuple[How, float]]:
    """As a multiplier and as a divisor, the one that is larger than 1 first."""
    ways: list[tuple[How, float]] = [("times", factor), ("over", 1 / factor)]
    return ways if abs(factor) >= 1 else ways[::-1]


def near(factor: float | None, offset: float | None) -> Iterator[Transform]:
    """The transforms that round these estimates, the simplest first."""
    ways = as_factors(factor) if factor else []
    if offset:
        ways.append(("plus", offset))
    found = [Transform(how, amount) for how, estimate in ways for amount in roundings(estimate)]
    found = [each for each in found if each.how == "plus" or each.amount != 1]
    yield from sorted(found, key=lambda each: len(shown(abs(each.amount)).replace(".", "").strip("0")))


def resolution(field: Field, values: Sequence[float]) -> float:
    """The step to which the values were rounded when they were stored."""
    digits = field.places if field.places is not None else places(values)
    return 1e-9 * max(map(abs, values), default=1) if digits is None else 10.0**-digits


def from_pairs(field: Field, pairs: Pairs, slack: float = 0.0) -> Transform | None:
    """The simplest transform that gives the most of the present values to their last digit."""
    if not (
        ratios := [
            a / b for a, b in sorted(pairs, key=lambda pair: -abs(pair[1]))[: len(pairs) // 4 + 1] if b
        ]
    ):
        return None
    step = resolution(field, [a for a, _ in pairs])
    best, most = None, MOST * len(pairs)
    for each in near(middle(ratios), middle([a - b for a, b in pairs])):
        # Right values that are known only to within some slack show an offset only if it is far rounder.
        if each.how == "plus" and slack and each.amount % 10 ** math.ceil(math.log10(20 * slack)):
            continue
        # The right value may have been rounded too, before the transform.
        agreeing = [
            a
            for a, b in pairs
            if any(
                abs(a - each.applied(v)) <= 0.501 * step + slack * abs(each.applied(1) - each.applied(0))
                for v in (b, round(b / step) * step)
            )
        ]
        if len(agreeing) > most and (len(set(agreeing)) >= MIN_DISTINCT or (each.is_round and any(agreeing))):
            best, most = each, len(agreeing)
    return best


def from_lags(field: Field, lags: Sequence[float], band: tuple[float, float]) -> Transform | None:
    """The whole number of days, hours or minutes that brings every lag back into the band, if only one
    can."""
    centre = middle(lags)
    lags = [lag for lag in lags if abs(lag - centre) <= band[1] - band[0]]
    least, most = max(lags) - band[1], min(lags) - band[0]
    for length in (DAY,) if field.type == "DATE" else UNITS.values():
        slack = 0 if field.type == "DATE" else min(length / 50, (band[1] - band[0]) / 20)
        fitting = range(math.ceil((least - slack) / length), math.floor((most + slack) / length) + 1)
        if len(fitting) == 1 and fitting[0] and most - least <= length / 4:
            return Transform("plus", float(fitting[0] * length))
    return None
