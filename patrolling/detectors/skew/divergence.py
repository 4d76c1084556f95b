"""PSI and KL divergence, and the common bins that two summaries of a column are compared in."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from rootcase.patrolling.series import Distribution

FLOOR = 0.001
"""The least share of a bin. An empty one would make both measures infinite."""
MIN_BIN = 0.04
MIN_CATEGORY = 0.01
MAX_SMOOTH_BIN = 0.4
MIN_SMOOTH_VALUES = 50
SWEEPS = 200


def shares(weights: Sequence[float]) -> list[float]:
    """Counts or shares, scaled to sum to 1, with none far below `FLOOR`."""
    if not all(math.isfinite(each) and each >= 0 for each in weights) or (total := sum(weights)) <= 0:
        raise ValueError("Weights must be finite, not negative, and not all zero.")
    raised = [max(each / total, FLOOR) for each in weights]
    total = sum(raised)
    return [each / total for each in raised]


def kl(p: Sequence[float], q: Sequence[float]) -> float:
    """KL(p || q) in nats, over the same bins."""
    return sum(a * math.log(a / b) for a, b in zip(shares(p), shares(q), strict=True))


def psi(expected: Sequence[float], actual: Sequence[float]) -> float:
    return sum((a - e) * math.log(a / e) for e, a in zip(shares(expected), shares(actual), strict=True))


def by_chance(bins: int, rows: float, other_rows: float) -> float:
    """The PSI that two samples of one population exceed about once in 30,000 times.

    PSI over (1/n + 1/m) is chi-squared, whose quantile is taken by Wilson and Hilferty's formula.
    """
    free = max(bins - 1, 1)
    return free * (1 - 2 / (9 * free) + 4 * math.sqrt(2 / (9 * free))) ** 3 * (1 / rows + 1 / other_rows)


@dataclass(frozen=True)
class Bins:
    before: list[float]
    after: list[float]
    form: str
    cuts: Sequence[float] = ()
    """The numbers between the bins."""
    values: Sequence[str] = ()
    """The category of each bin but the last, which holds the rest."""

    @property
    def psi(self) -> float:
        return psi(self.before, self.after)

    @property
    def kl(self) -> float:
        return kl(self.after, self.before)


def common_bins(before: Distribution, after: Distribution, rows: tuple[float, float]) -> Bins | None:
    """None if the two have no form in common. `rows` counts the values of each that are not null."""
    listed = bool(before.frequencies and after.frequencies)
    if listed and _complete(before) and _complete(after) and len(before.frequencies) <= MIN_SMOOTH_VALUES:
        return _categories(before, after, rows)
    alike = bool(before.heights) and before.boundaries == after.boundaries
    quantiles = bool(before.quantiles and after.quantiles) and not alike
    old, new = _curve(before, quantiles), _curve(after, quantiles)
    if not (old and new):
        return _categories(before, after, rows) if listed else None
    form = "quantiles" if quantiles or not (before.heights and after.heights) else "histograms"
    if old.smooth and new.smooth:
        cuts = old.cuts()
        return Bins(_steps([s for _, s in cuts]), _steps([new.at(*cut) for cut in cuts]), form, _xs(cuts))
    known, nearest, at = _nearest(old, new)
    known_new, nearest_old, at_new = _nearest(new, old)
    both = (Bins(known, nearest, form, at), Bins(nearest_old, known_new, form, at_new))
    return max(both, key=lambda bins: bins.psi)


def _complete(column: Distribution) -> bool:
    return (column.distinct or 0) <= len(column.frequencies)


def _categories(before: Distribution, after: Distribution, rows: tuple[float, float]) -> Bins:
    old, new = _listed(before, rows[0]), _listed(after, rows[1])
    values = sorted(v for v in {*old, *new} if max(old.get(v, 0), new.get(v, 0)) >= MIN_CATEGORY)

    def side(column: Distribution, own: dict[str, float], other: dict[str, float]) -> list[float]:
        # A list of the commonest values says of any other only that it is rarer than those.
        unlisted = 0 if _complete(column) else min(own.values())
        found = [own[value] if value in own else min(other[value], unlisted) for value in values]
        return [*found, max(0, 1 - sum(found))]

    return Bins(side(before, old, new), side(after, new, old), "value frequencies", values=values)


def _listed(column: Distribution, rows: float) -> dict[str, float]:
    total = max(sum(column.frequencies.values()), 0 if _complete(column) else rows)
    return {value: count / total for value, count in column.frequencies.items()}


@dataclass(frozen=True)
class _Curve:
    """The points at which a cumulative distribution is known."""

    values: Sequence[float]
    below: Sequence[float]
    smooth: bool
    """Whether a straight line between two points is a fair guess."""

    def cuts(self) -> list[tuple[float, float]]:
        found: list[tuple[float, float]] = []
        for value, share in zip(self.values, self.below, strict=True):
            if (found[-1][1] if found else 0) + MIN_BIN <= share <= 1 - MIN_BIN:
                found.append((value, share))
        return found

    def bounds(self, value: float) -> tuple[float, float]:
        """At a point that many rows share, the curve may be anywhere in its jump."""
        left, right = bisect_left(self.values, value), bisect_right(self.values, value)
        if right - left == 1 and self.smooth:
            return self.below[left], self.below[left]
        return self.below[left - 1] if left else 0, self.below[right] if right < len(self.below) else 1

    def at(self, value: float, guess: float) -> float:
        """Beyond the ends, the share nearest to `guess`."""
        right = bisect_right(self.values, value)
        if right in (0, len(self.values)):
            low, high = self.bounds(value)
            return min(max(guess, low), high)
        (x0, x1), (y0, y1) = self.values[right - 1 : right + 1], self.below[right - 1 : right + 1]
        return y0 + (y1 - y0) * (value - x0) / (x1 - x0)


def _curve(column: Distribution, quantiles: bool) -> _Curve | None:
    values: Sequence[float]
    if column.heights and not quantiles:
        total = sum(column.heights)
        values, below = column.boundaries, [0.0, *(each / total for each in accumulate(column.heights))]
    elif column.quantiles:
        values, below = [value for _, value in column.quantiles], [share for share, _ in column.quantiles]
    else:
        return None
    many = column.distinct is None or column.distinct > MIN_SMOOTH_VALUES
    return _Curve(
        values, below, many and len(set(values)) == len(values) and max(_steps(below)) <= MAX_SMOOTH_BIN
    )


def _nearest(known: _Curve, other: _Curve) -> tuple[list[float], list[float], list[float]]:
    """The bins of one curve, and the shares in them that are nearest to it and that the other allows.

    Where one bin holds most rows, as under a long tail, a single outlier moves every boundary. Spreading
    rows evenly over such a bin would show a shift that is not there.
    """
    points = list(zip(known.values, known.below, strict=True))
    if known.values == other.values and known.below[0] == other.below[0] == 0:
        return _steps(known.below[1:-1]), _steps(other.below[1:-1]), list(known.values[1:-1])
    cuts = sorted({points[0], *known.cuts(), points[-1]})
    target = [0, *(share for _, share in cuts), 1]
    bounds = [other.bounds(value) for value, _ in cuts]
    found = [0, *(min(max(s, low), high) for (_, s), (low, high) in zip(cuts, bounds, strict=True)), 1]
    for _ in range(SWEEPS if found != target else 0):  # Pulls the curve taut between its bounds.
        for i, (low, high) in enumerate(bounds, 1):
            width = target[i + 1] - target[i - 1]
            part = (target[i] - target[i - 1]) / width if width > 0 else 0.5
            found[i] = min(max(found[i - 1] + part * (found[i + 1] - found[i - 1]), low), high)
    return _steps(target[1:-1]), _steps(found[1:-1]), _xs(cuts)


def _steps(below: Sequence[float]) -> list[float]:
    return [max(0, b - a) for a, b in pairwise([0, *below, 1])]


def _xs(cuts: Sequence[tuple[float, float]]) -> list[float]:
    return [value for value, _ in cuts]
