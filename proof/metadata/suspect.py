"""What a detector finds, and the two things that it must fit: the time and the column path."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rootcase.cases.models.catalog_facts import Facts, Result

RECENT = timedelta(days=3)
"""How old a defect may be when the check has no earlier pass on record."""
SKEW = timedelta(minutes=15)
"""Checks of one batch report in no particular order."""


@dataclass(frozen=True)
class Suspect:
    asset: str
    kind: str
    suspicion: str
    summary: str
    history: str
    next_step: str
    column: str | None = None
    urn: str | None = None
    """The sibling that it was seen on."""
    assertion: str | None = None
    objection: str | None = None
    """Why it is not the cause."""


@dataclass(frozen=True)
class Spell:
    """A run of failures with no success between them."""

    first: Result
    last_pass: Result | None
    ended: Result | None


def spell_at(results: Sequence[Result], at: datetime, run: str = "") -> Spell | None:
    """The spell in force at that time, or else the last one before it, or else the first one after."""
    spells: list[Spell] = []
    for index, result in enumerate(results):
        before = results[index - 1] if index else None
        if not result.passed and (before is None or before.passed):
            spells.append(Spell(result, before, None))
        elif result.passed and before and not before.passed:
            spells[-1] = Spell(spells[-1].first, spells[-1].last_pass, result)
    begun = [spell for spell in spells if spell.first.at <= at + SKEW or (run and spell.first.run == run)]
    return begun[-1] if begun else next(iter(spells), None)


@dataclass(frozen=True)
class Window:
    """When the check's fault can have begun."""

    failed: datetime
    """The first failure since the last pass."""
    passed: datetime | None = None
    run: str = ""

    @classmethod
    def of(cls, results: Sequence[Result], at: datetime) -> "Window":
        earlier = [result for result in results if result.at < at or (result.at == at and not result.passed)]
        passed = max((result.at for result in earlier if result.passed), default=None)
        first = next((result for result in earlier if passed is None or result.at > passed), None)
        return cls(first.at, passed, first.run) if first else cls(at, passed)

    def objection(
        self, began: datetime, ended: datetime | None = None, *, slack: timedelta = SKEW, run: str = ""
    ) -> str | None:
        if ended and ended <= self.failed:
            return f"It was over by {when(ended)}, before the check failed."
        if began > self.failed + slack and not (run and run == self.run):
            return f"It began at {when(began)}, after the check first failed at {when(self.failed)}."
        if self.passed and began <= self.passed:
            return f"It dates from {when(began)}, and the check passed in spite of it at {when(self.passed)}."
        if not self.passed and began < self.failed - RECENT:
            return f"It dates from {when(began)}, {span(self.failed - began)} before the check failed."
        return None

    @property
    def story(self) -> str:
        if self.passed:
            return f"The check passed at {when(self.passed)} and failed at {when(self.failed)}."
        return f"The check failed at {when(self.failed)}."


def off_path(facts: Facts, asset: str, columns: Sequence[str] = ()) -> str | None:
    if asset not in facts.column_path:
        return f"Column lineage shows that nothing of {facts.name(asset)} feeds the checked column."
    feeding = facts.column_path[asset]
    if columns and feeding is not None and not any(_among(column, feeding) for column in columns):
        return f"Column lineage shows that {', '.join(columns)} does not feed the checked column."
    return None


def _among(column: str, feeding: set[str]) -> bool:
    """A struct feeds whatever one of its fields does."""
    return any(f"{name}.".startswith(f"{column.lower()}.") for name in feeding)


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def span(length: timedelta) -> str:
    hours = length / timedelta(hours=1)
    return (
        f"{hours * 60:.0f} min" if hours < 1 else f"{hours:.0f} h" if hours < 72 else f"{hours / 24:.0f} days"
    )
