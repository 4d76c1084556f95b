"""The few statistical tests that the steps share. Each errs by chance about once in a thousand times."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from decimal import Decimal

ERROR_RATE = 0.001
MIN_SAMPLE = 20
MAX_PLACES = 8


def unusually_many(hits: int, trials: int, rate: float) -> bool:
    """Whether so many hits are too many for their usual rate, by the Chernoff bound."""
    share = min(1.0, hits / trials) if trials else 0.0
    if share <= rate:
        return False
    if rate <= 0:
        return True
    divergence = sum(p * math.log(p / q) for p, q in ((share, rate), (1 - share, 1 - rate)) if p)
    return trials * divergence > -math.log(ERROR_RATE)


def distance(one: Sequence[float], other: Sequence[float]) -> float:
    """Kolmogorov and Smirnov's, of two sorted samples, where 1 is what chance explains."""
    if not one or not other:
        return 0.0
    # Values that differ only by the rounding of floats count as one.
    points = (value + abs(value) * 1e-12 for value in (*one, *other))
    gap = max(abs(bisect_right(one, x) / len(one) - bisect_right(other, x) / len(other)) for x in points)
    return gap / math.sqrt(-math.log(ERROR_RATE / 2) / 2 * (1 / len(one) + 1 / len(other)))


def middle(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 2]


def places(values: Sequence[float]) -> int | None:
    """The decimal places that the values are written to. None if they are not rounded."""
    fits = (
        n
        for n in range(MAX_PLACES + 1)
        if all(abs(round(v, n) - v) <= 1e-13 * max(1, abs(v)) for v in values)
    )
    return next(fits, None)


def grid(values: Sequence[float]) -> float | None:
    """The largest step of which every value is a multiple."""
    if (digits := places(values)) is None:
        return None
    return math.gcd(*(round(value * 10**digits) for value in values)) / 10**digits or None


def is_coarser(values: Sequence[float], usual: Sequence[float]) -> bool:
    """Whether the values all lie on a coarser grid than the usual ones, as after rounding, or are all one."""
    step, healthy = grid(values), set(usual)
    if len(set(values)) == 1:
        return (sum(each == values[0] for each in usual) / max(1, len(usual)) or 0.05) ** len(
            values
        ) < ERROR_RATE
    on_it = sum(not step or math.isclose(each, round(each / step) * step, rel_tol=1e-12) for each in healthy)
    return bool(healthy) and ((on_it + 1) / (len(healthy) + 1)) ** len(set(values)) < ERROR_RATE


def roundings(value: float) -> Iterator[float]:
    """The value to one significant digit, then to two, and so on."""
    yield from dict.fromkeys(float(f"{value:.{digits}g}") for digits in range(1, 13))


def shown(value: float) -> str:
    return f"{Decimal(f'{value:.12g}'):f}"
