"""A dataset's history as the skew, freshness and volume detectors take it. Every time is aware."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta


@dataclass(frozen=True)
class Distribution:
    """One column in one profile, in whichever forms the profiler gave."""

    nulls: float | None = None
    """The share of rows, from 0 to 1."""
    distinct: int | None = None
    boundaries: tuple[float, ...] = ()
    """Of a histogram, ascending. There is one more than there are heights."""
    heights: tuple[float, ...] = ()
    quantiles: tuple[tuple[float, float], ...] = ()
    """Each share with the value that it lies at or below, ascending."""
    frequencies: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Profiled:
    at: datetime
    rows: int | None
    """How many rows were looked at, which is the sample's size when the profiler sampled."""
    columns: Mapping[str, Distribution]
    """By lower-case name."""


@dataclass(frozen=True)
class Sla:
    within: timedelta
    declared_by: str
    """In words: `a freshness assertion`."""
    assertion: str | None = None


@dataclass(frozen=True)
class Clock:
    """The time column of a table in the warehouse, which lets an alarm be written as an invariant."""

    asset: str
    """A dbt unique id."""
    column: str
    rows: str
    """A SELECT of every row's time, in UTC, as `t`."""
    settled: bool = False
    """Whether a row keeps its time. Where it may be stamped again, recent days always look fuller."""


@dataclass(frozen=True)
class Series:
    urn: str
    name: str
    writes: tuple[datetime, ...] = ()
    """When data arrived, oldest first."""
    row_counts: tuple[tuple[datetime, int], ...] = ()
    """The size of the whole table, oldest first."""
    daily: tuple[tuple[date, int], ...] = ()
    """The rows of each day in UTC by the clock, oldest first. A day with none is left out."""
    profiles: tuple[Profiled, ...] = ()
    """Those that describe columns, oldest first."""
    lag: timedelta = timedelta()
    """How long after its time a write may still be unseen, when all is well."""
    sla: Sla | None = None
    clock: Clock | None = None
    """Set when `writes` and `daily` were measured in the warehouse."""
    calendars: tuple[Mapping[date, str], ...] = ()

    def holiday(self, *days: date) -> str | None:
        """The first holiday among these days, in words."""
        named = (
            f"{day} is a holiday ({each[day]})" for day in days for each in self.calendars if day in each
        )
        return next(named, None)
