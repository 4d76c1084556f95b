"""The sizes that a quantity's values stay between: by the baseline, or else by the table's own bulk."""

from dataclasses import dataclass

from rootcase.proof.fields import Field
from rootcase.proof.profile import magnitude_of
from rootcase.proof.table import Table

MARGIN = 1.5
"""Healthy data sets new records, but not by this factor."""


@dataclass(frozen=True)
class Fence:
    """Bounds on the absolute value. One that no row passes is None."""

    low: float | None
    high: float | None

    def flags(self, field: Field) -> list[str]:
        size = f"abs(CAST({field.sql} AS DOUBLE))"
        tests = ((self.high, f"{size} > {self.high}"), (self.low, f"({size} > 0 AND {size} < {self.low})"))
        return [sql for bound, sql in tests if bound is not None]


def fences(table: Table, fields: list[Field]) -> dict[Field, Fence]:
    fields = [field for field in fields if table.stats(field).smallest]
    bounds: dict[Field, tuple[float, float]] = {}
    for field in fields:
        before = table.before(field)
        if before and before.smallest and before.low is not None and before.high is not None:
            bounds[field] = (before.smallest / MARGIN, max(abs(before.low), abs(before.high)) * MARGIN)
    if unknown := [field for field in fields if field not in bounds]:
        cells = ", ".join(f"quantile_cont({magnitude_of(field)}, [0.2, 0.8])" for field in unknown)
        row = table.ask(
            f"SELECT {cells} FROM {table.source} AS t", f"the bulk of values in {table.label}"
        ).one
        for field, (low, high) in zip(unknown, row, strict=True):
            reach = max(0.7, 1.2 * (high - low))
            bounds[field] = (10 ** (low - reach), 10 ** (high + reach))
    found = {}
    for field, (low, high) in bounds.items():
        now = table.stats(field)
        largest = max(abs(now.low or 0), abs(now.high or 0))
        found[field] = Fence(
            float(f"{low:.3g}") if (now.smallest or low) < low else None,
            float(f"{high:.3g}") if largest > high else None,
        )
    return found
