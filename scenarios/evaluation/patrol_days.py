"""Simulated tables, to count the patrol's false alarms and the injected faults that it catches.

Nothing here is taken from the detectors: the tables and the sizes of the faults were fixed before they ran.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from rootcase.cases.models.alarm import Alarm
from rootcase.patrolling.detectors import freshness, volume
from rootcase.patrolling.detectors.skew import columns as skew
from rootcase.patrolling.series import Distribution, Profiled, Series

TABLES = 60
HISTORY = 35
"""Days that pass before any is judged. The model is trained on the last of them."""
FAULTS_OF_EACH_KIND = 3
FEEDS = ("hourly", "daily", "weekdays", "business_hours", "random")
COLUMNS = ("normal", "long_tail", "category", "counts")
FORMS = ("histogram", "quantiles")
ZONES = ("UTC", "America/New_York", "Europe/Berlin", "Australia/Sydney")
START = date(2025, 1, 27)
"""The clocks of all three zones change within the 90 days that follow the history."""
DAY = timedelta(days=1)

STALL_HOURS = {"hourly": 6, "business_hours": 6, "daily": 12, "weekdays": 12, "random": 24}
"""A stall must be caught this long after the first write that it swallowed."""
DROPS = (0.4, 0.9)
SHIFTS = (0.6, 1.5)
"""In standard deviations, of the logarithm where the tail is long."""
MOVED_SHARE = (0.25, 0.5)
NULL_SHARE = (0.15, 0.4)


@dataclass
class Tally:
    table_days: int = 0
    alarmed: int = 0
    false_alarms: Counter[str] = field(default_factory=Counter)
    injected: Counter[str] = field(default_factory=Counter)
    """By `fault: kind of table`."""
    caught: Counter[str] = field(default_factory=Counter)

    def of(self, fault: str) -> tuple[int, int]:
        """Caught and injected."""
        keys = [key for key in self.injected if key.startswith(fault)]
        return sum(self.caught[key] for key in keys), sum(self.injected[key] for key in keys)


def simulate(days: int, seed: int, tables: int = TABLES) -> Tally:
    tally = Tally()
    for index in range(tables):
        table = _Table(index, HISTORY + days, np.random.default_rng([seed, index]))
        for day in range(HISTORY, HISTORY + days):
            at = table.profiled_at[day] + timedelta(hours=table.random.uniform(0, 23))
            ringing = table.alarms(table.until(at), at)
            tally.table_days += 1
            tally.alarmed += bool(ringing)
            tally.false_alarms.update(ringing)
        for _ in range(FAULTS_OF_EACH_KIND):
            for fault, detector, inject in (
                ("stall", "freshness", table.stall),
                ("drop", "volume", table.drop),
                ("drift", "skew", table.drift),
            ):
                kind, series, at = inject(int(table.random.integers(HISTORY, HISTORY + days)))
                tally.injected[f"{fault}: {kind}"] += 1
                tally.caught[f"{fault}: {kind}"] += detector in table.alarms(series, at)
    return tally


class _Table:
    def __init__(self, index: int, days: int, random: np.random.Generator) -> None:
        self.random = random
        self.feed, self.column = FEEDS[index % 5], COLUMNS[index % 4]
        self.form, self.appends = FORMS[index // 4 % 2], index % 3 > 0
        self.zone = ZoneInfo(ZONES[random.integers(len(ZONES))])
        self.hour, self.rate = random.uniform(2, 8), random.uniform(12, 60)
        self.sample = int(10 ** random.uniform(2.7, 4))
        self.nulls = random.choice([0, 0.01, 0.05])
        self.weights = random.dirichlet(np.full(random.integers(3, 13), 2.0))
        dates = [START + day * DAY for day in range(days + 4)]
        self.loads = [self._loads(day) for day in dates]
        self.writes = sorted(each for loads in self.loads for each in loads)
        self.profiled_at = [self._at(day, 23.6 + random.uniform(0, 0.3)) for day in dates]

        size, growth = 10 ** random.uniform(2.5, 6), random.uniform(-0.001, 0.008)
        weekly = [*random.uniform(0.85, 1.15, 5), *random.uniform(0.3, 1.3) * random.uniform(0.9, 1.1, 2)]
        noise, mood = random.uniform(0.03, 0.12), 0.0
        self.rows: list[int] = []
        for number, day in enumerate(dates):
            mood = 0.4 * mood + 0.8 * noise * random.standard_t(6)
            busy = random.uniform(1.2, 1.5) if random.random() < 0.02 else 1
            rows = int(random.poisson(size * weekly[day.weekday()] * busy * np.exp(growth * number + mood)))
            self.rows.append(rows if self.loads[number] else 0 if self.appends else self.rows[-1])
        self.start = int(size * random.uniform(30, 500))
        self.counts = self._counts(self.rows)
        self.profiles = [self._profile(day) for day in range(HISTORY - 1, len(dates))]

    def _at(self, day: date, hour: float) -> datetime:
        return (datetime.combine(day, time(), self.zone) + timedelta(hours=hour)).astimezone(UTC)

    def _loads(self, day: date) -> list[datetime]:
        random = self.random
        if self.feed in ("weekdays", "business_hours") and day.weekday() > 4:
            return []
        if self.feed == "random":
            hours = list(random.uniform(0, 23.5, random.poisson(self.rate)))
        elif self.feed in ("daily", "weekdays"):
            late = random.uniform(1, 3) if random.random() < 0.03 else 0
            hours = [self.hour + random.normal(0, 0.25) + late]
        else:
            planned = range(24) if self.feed == "hourly" else range(8, 19)
            hours = [hour + random.exponential(0.08) for hour in planned if random.random() > 0.01]
        return [self._at(day, hour) for hour in hours]

    def _counts(self, rows: list[int]) -> list[tuple[datetime, int]]:
        sizes = (self.start + np.cumsum(rows)).tolist() if self.appends else rows
        return list(zip(self.profiled_at, sizes, strict=False))

    def _profile(self, day: int, shift: float = 0, moved: float = 0, nulls: float = 0) -> Profiled:
        """Of a sample, as a profiler would take it. Even a healthy column wanders a little."""
        random = self.random
        missing = int(random.binomial(self.sample, self.nulls * random.uniform(0.8, 1.2) + nulls))
        size, shift = self.sample - missing, shift + random.normal(0, 0.05)
        column = Distribution(nulls=missing / self.sample)
        if self.column == "category":
            weights = self.weights * np.exp(random.normal(0, 0.07, len(self.weights)))
            weights *= (1 - moved) / weights.sum()
            weights[self.weights.argmin()] += moved
            counts = {f"value {i}": int(n) for i, n in enumerate(random.multinomial(size, weights)) if n}
            column = replace(column, frequencies=counts, distinct=len(counts))
            return Profiled(self.profiled_at[day], self.sample, {"x": column})
        values = random.normal(shift, 1, size)
        if self.column == "long_tail":
            values = np.exp(3 + values)
        elif self.column == "counts":
            values = np.maximum(0, np.round(6 + 2.5 * values))
        column = replace(column, distinct=len(np.unique(values)))
        if self.form == "histogram":  # Between the sample's own extremes, so no two have the same bins.
            heights, edges = np.histogram(values, 10)
            column = replace(column, boundaries=tuple(edges.tolist()), heights=tuple(heights.tolist()))
        else:
            shares = [0.05, 0.25, 0.5, 0.75, 0.95]
            column = replace(
                column, quantiles=tuple(zip(shares, np.quantile(values, shares).tolist(), strict=True))
            )
        return Profiled(self.profiled_at[day], self.sample, {"x": column})

    def until(self, at: datetime) -> Series:
        return Series(
            "table",
            "table",
            writes=tuple(each for each in self.writes if each <= at),
            row_counts=tuple(each for each in self.counts if each[0] <= at),
            profiles=tuple(each for each in self.profiles if each.at <= at),
        )

    def alarms(self, series: Series, at: datetime) -> set[str]:
        trained = self.profiled_at[HISTORY - 1]
        found = (*freshness.detect(series, at), *volume.detect(series, at), *skew.detect(series, trained))
        return {each.detector for each in found if isinstance(each, Alarm)}

    def _working(self, day: int) -> int:
        return next(each for each in range(day, len(self.loads)) if self.loads[each])

    def stall(self, day: int) -> tuple[str, Series, datetime]:
        loads = self.loads[self._working(day)]
        missed = loads[self.random.integers(len(loads))]
        before = self.until(missed - timedelta(microseconds=1))
        return self.feed, before, missed + timedelta(hours=STALL_HOURS[self.feed])

    def drop(self, day: int) -> tuple[str, Series, datetime]:
        day = self._working(day)
        rows = [*self.rows[:day], int(self.rows[day] * (1 - self.random.uniform(*DROPS)))]
        at = self.profiled_at[day]
        series = replace(self.until(at), row_counts=tuple(self._counts(rows)))
        return "append-only" if self.appends else "full refresh", series, at

    def drift(self, day: int) -> tuple[str, Series, datetime]:
        random, at = self.random, self.profiled_at[day]
        if random.random() < 0.2:
            kind, profile = "nulls", self._profile(day, nulls=random.uniform(*NULL_SHARE))
        elif self.column == "category":
            kind, profile = "category", self._profile(day, moved=random.uniform(*MOVED_SHARE))
        else:
            shift = random.uniform(*SHIFTS) * random.choice([-1, 1])
            kind, profile = f"{self.column} {self.form}", self._profile(day, shift=shift)
        series = self.until(at)
        return kind, replace(series, profiles=(*series.profiles[:-1], profile)), at
