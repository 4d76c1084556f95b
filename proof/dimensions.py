"""The dimensions along which a fault is placed: regions, axes and segments."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from rootcase.warehouse.sql import literal, literals

HOUR = 3_600_000_000
DAY = 24 * HOUR


def moment(position: float) -> datetime:
    limit = 250_000_000_000_000_000  # Within the years that Python can hold.
    return datetime(1970, 1, 1) + timedelta(microseconds=max(-limit // 5, min(limit, int(position))))


@dataclass(frozen=True)
class Region:
    """Some rows of a table, as a predicate over `t` and as words."""

    sql: str = "TRUE"
    text: str = ""

    def __and__(self, other: "Region") -> "Region":
        if "TRUE" in (self.sql, other.sql):
            return other if self.sql == "TRUE" else self
        return Region(f"({self.sql}) AND ({other.sql})", " and ".join(filter(None, (self.text, other.text))))


EVERYWHERE = Region()


@dataclass(frozen=True)
class Axis:
    """An order in which rows arrived: a time, or an id that counts up."""

    label: str
    sql: str
    timed: bool
    bulk: tuple[float, float]
    watermark: int | None
    """The last position in the healthy build."""
    joined: str | None = None
    """The same value in a scan of `Table.joined`, when it comes from a parent."""

    @property
    def position(self) -> str:
        """The value as a number, in a scan of `Table.joined`."""
        value = self.joined or self.sql
        return f"epoch_us({value})" if self.timed else value

    def show(self, position: int) -> str:
        if not self.timed:
            return str(position)
        return literal(moment(position).isoformat(" ").removesuffix(" 00:00:00"))

    def within(self, start: int | None, end: int | None = None) -> Region:
        """From `start`, up to but not including `end`."""
        region = EVERYWHERE
        for operator, bound in ((">=", start), ("<", end)):
            if bound is not None:
                region &= self._compared(operator, bound)
        return region

    @property
    def new_rows(self) -> Region | None:
        return None if self.watermark is None else self._compared(">", self.watermark)

    def _compared(self, operator: str, bound: int) -> Region:
        value = literal(moment(bound) if self.timed else bound)
        return Region(f"{self.sql} {operator} {value}", f"{self.label} {operator} {self.show(bound)}")


@dataclass(frozen=True)
class Segment:
    """A field with few values. `sql` gives the value as text."""

    label: str
    sql: str
    size: int
    joined: str
    """The same value in a scan of `Table.joined`."""

    def among(self, values: list[str]) -> Region:
        test = f"= {literal(values[0])}" if len(values) == 1 else f"in ({literals(sorted(values))})"
        return Region(f"{self.sql} {test}", f"{self.label} {test}")
