"""Measures false alarms: healthy days arrive after a baseline, and nothing should ring."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rootcase.activities import learning
from rootcase.activities.intake import opening
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.models.finding import Invariant
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.proof.baseline.records import Baseline
from rootcase.warehouse.demo.builder import run_dbt
from rootcase.warehouse.session import Session, open_session

DAYS = 30
FUSED = 50


@dataclass(frozen=True)
class Quiet:
    days: int
    builds: int
    incidents: int
    """The cases that the builds' results would have opened."""
    invariants: int
    """The learned invariants that could be promoted."""
    fired: dict[str, int]
    """The statement of each that was ever broken, with the first day on which it was."""

    @property
    def share_fired(self) -> float:
        return len(self.fired) / max(1, self.invariants)


def measure_quiet(
    folder: Path, next_day: Callable[[Path], object], *, days: int = DAYS, build_every: int = 1
) -> Quiet:
    """`folder` is a disposable project that has built green. `next_day(folder)` loads one healthy day.

    The baseline is recorded once, so no rule can adapt or be dropped. Each day, every rule runs as
    the SQL that would be promoted.
    """
    settings, options = load_settings(folder), DbtOptions(profiles_dir=str(folder.resolve()))
    settings.ensure_home()
    store = Store(settings.home)
    records = map(Baseline(store).get, learning.record(settings, store, options).assets)
    rules = [rule.invariant for record in records if record for rule in record.learned if rule.promotable]
    fired: dict[str, int] = {}
    builds = incidents = 0
    for day in range(1, days + 1):
        next_day(folder)
        if day % build_every == 0 or day == days:
            run_dbt(folder, "build")
            builds += 1
            incidents += len(opening.from_dbt_run(settings, store, options).cases)
        with open_session(settings, options) as session:
            for rule in _broken(session, rules):
                fired.setdefault(rule.statement, day)
    return Quiet(days, builds, incidents, len(rules), fired)


def _broken(session: Session, rules: list[Invariant]) -> Iterator[Invariant]:
    for start in range(0, len(rules), FUSED):
        batch = rules[start : start + FUSED]
        counts = ", ".join(f"(SELECT count(*) FROM ({rule.sql}))" for rule in batch)
        found = session.warehouse.query(f"SELECT {counts}", "the learned invariants").one
        yield from (rule for rule, rows in zip(batch, found, strict=True) if rows > rule.tolerated)
