"""The dimensions along which rows are placed: regions, axes and segments."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from rootcase.proof.tables.fields import Field
from rootcase.warehouse.sql.text import literal, literals
from rootcase.warehouse.sql.tree import TRUE, Expr, all_of, cast, tree

HOUR = 3_600_000_000
DAY = 24 * HOUR


def moment(position: float) -> datetime:
    epoch = datetime(1970, 1, 1)
    low, high = ((each - epoch) // timedelta(microseconds=1) for each in (datetime.min, datetime.max))
    return epoch + timedelta(microseconds=max(low, min(high, int(position))))


def when(position: float) -> str:
    return moment(position).isoformat(" ").removesuffix(" 00:00:00")


@dataclass(frozen=True, eq=False)
class Region:
    """Some rows of a table, as a predicate over `t` and as words."""

    sql: Expr = TRUE
    text: str = ""

    def __and__(self, other: "Region") -> "Region":
        return Region(all_of([self.sql, other.sql]), " and ".join(filter(None, (self.text, other.text))))


EVERYWHERE = Region()


@dataclass(frozen=True, eq=False)
class Axis:
    """An order in which rows arrived: a time, or an id that counts up."""

    label: str
    sql: Expr
    timed: bool
    bulk: tuple[float, float]
    watermark: int | None
    """The last position in the healthy build."""

    @classmethod
    def along(cls, field: Field, watermark: int | None, bulk: tuple[float, float] | None = None) -> "Axis":
        timed = field.family == "time"
        sql = cast(field.sql, "TIMESTAMP") if timed else field.sql
        return cls(field.label, sql, timed, bulk or (0, 0), watermark)

    @property
    def position(self) -> Expr:
        return tree("epoch_us({})", self.sql) if self.timed else self.sql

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
        test = tree(f"{{}} {operator} {{}}", self.sql, moment(bound) if self.timed else bound)
        return Region(test, f"{self.label} {operator} {literal(when(bound) if self.timed else bound)}")


@dataclass(frozen=True, eq=False)
class Segment:
    """A field with few values. `sql` gives the value as text."""

    label: str
    sql: Expr
    size: int
    numeric: bool = False

    def among(self, values: list[str]) -> Region:
        shown = ", ".join(sorted(values)) if self.numeric else literals(sorted(values))
        words = f"= {shown}" if len(values) == 1 else f"in ({shown})"
        return Region(tree("{} IN ({})", self.sql, sorted(values)), f"{self.label} {words}")
