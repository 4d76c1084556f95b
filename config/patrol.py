"""The `[patrol]` table: how often it runs, and each team's thresholds, severities and mutes."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from fnmatch import fnmatchcase
from functools import cache
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator
from pydantic_core import PydanticCustomError

from rootcase.cases.models.alarm import Severity
from rootcase.config.discovery import names_in
from rootcase.config.section import Section

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


def _known(name: str) -> str:
    if name not in (known := names_in("rootcase.patrolling.detectors")):
        raise PydanticCustomError("detector", "Input should be one of {known}", {"known": ", ".join(known)})
    return name


Detector = Annotated[str, AfterValidator(_known)]


@cache
def _calendar(code: str) -> Mapping[date, str]:
    import holidays

    country, _, region = code.partition("-")
    known = holidays.list_supported_countries() | holidays.list_supported_financial()
    if country not in known or (region and region not in known[country]):
        examples = [f"{country}-{each}" for each in known.get(country, [])] or ["US", "DE-BY", "XNYS"]
        raise PydanticCustomError(
            "calendar", "Input should be a calendar's code, such as {known}", {"known": ", ".join(examples)}
        )
    return holidays.country_holidays(country, subdiv=region or None)


def _has_calendar(code: str) -> str:
    _calendar(code.upper())
    return code.upper()


class Thresholds(Section):
    """What the detectors alarm at."""

    psi: float = Field(default=0.2, gt=0)
    min_rows: int = Field(default=100, ge=1)
    """A profile of fewer rows is too small to compare."""
    silence: float = Field(default=1.5, ge=1)
    """How many times its usual silence a table with no SLA may keep."""
    volume_drop: float = Field(default=0.3, gt=0, lt=1)
    """The share of the usual rows that must be missing."""
    volume_surge: float = Field(default=1.8, gt=1)
    """The multiple of the usual rows that is too many."""


DEFAULTS = Thresholds()


class Mute(Section):
    asset: Text = "*"
    """The origin's name, dbt id or URN. `*` and `?` are wildcards."""
    detector: Detector | None = None
    column: Text | None = None
    until: datetime
    reason: Text

    @field_validator("until", mode="before")
    @classmethod
    def _includes_the_day(cls, until: object) -> object:
        if isinstance(until, str) and len(until.strip()) == len("2030-01-31"):
            until = date.fromisoformat(until.strip())
        if not isinstance(until, date | str):
            raise PydanticCustomError("until", "Input should be a date, such as 2030-01-31")
        return datetime.combine(until, time.max) if type(until) is date else until

    @field_validator("until")
    @classmethod
    def _has_a_zone(cls, until: datetime) -> datetime:
        return until if until.tzinfo else until.replace(tzinfo=UTC)

    def covers(self, detector: str, names: Iterable[str], column: str | None, at: datetime) -> bool:
        return (
            at <= self.until
            and self.detector in (None, detector)
            and (self.column is None or _matches([self.column], [column or ""]))
            and _matches([self.asset], names)
        )


class Rules(Section):
    thresholds: Thresholds = Field(default_factory=Thresholds)
    severity: dict[Detector, Severity] = {}
    mutes: list[Mute] = []
    holidays: list[Annotated[Text, AfterValidator(_has_calendar)]] = []
    """Calendars on whose holidays feeds may rest, such as `US`, `DE-BY` or `XNYS`."""

    @field_validator("holidays", mode="before")
    @classmethod
    def _may_be_one(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given


class Team(Rules):
    """Its assets are those with one of these owners, or one of these names."""

    owners: list[Text] = []
    assets: list[Text] = []

    @model_validator(mode="after")
    def _has_assets(self) -> Self:
        if not (self.owners or self.assets):
            raise PydanticCustomError("team", "A team needs `owners` or `assets`, to say what is its own")
        return self

    def has(self, urn: str, owners: Iterable[str]) -> bool:
        named = [name for owner in owners for name in (owner, owner.split(":", 3)[-1])]
        return _matches(self.owners, named) or _matches(self.assets, names_of(urn))


class PatrolSettings(Rules):
    every_minutes: float = Field(default=60, ge=0, le=366 * 24 * 60)
    """Between the passes that `serve` schedules. 0 is never."""
    teams: dict[str, Team] = {}

    @field_validator("every_minutes")
    @classmethod
    def _can_be_scheduled(cls, minutes: float) -> float:
        if 0 < minutes * 60 < 1:
            raise PydanticCustomError("interval", "Input should be 0, or at least a second")
        return minutes

    def team_of(self, urn: str, owners: Iterable[str]) -> str | None:
        """The first team that has this model or dataset. Owners are URNs or names."""
        owners = list(owners)
        return next((name for name, team in self.teams.items() if team.has(urn, owners)), None)

    def thresholds_for(self, urn: str, owners: Iterable[str] = ()) -> Thresholds:
        """What its team has set, over what `[patrol.thresholds]` has."""
        if (team := self.team_of(urn, owners)) is None:
            return self.thresholds
        return self.thresholds.model_copy(update=self.teams[team].thresholds.model_dump(exclude_unset=True))

    def calendars_for(self, urn: str, owners: Iterable[str]) -> tuple[Mapping[date, str], ...]:
        """Its team's, if the team names any."""
        team = self.teams.get(self.team_of(urn, owners) or "")
        rules = team if team and "holidays" in team.model_fields_set else self
        return tuple(map(_calendar, rules.holidays))


def names_of(urn: str) -> list[str]:
    """The URN of a dataset or a model, and the name in it."""
    _, comma, rest = urn.partition(",")
    return [urn, rest.rpartition(",")[0]] if comma else [urn]


def _matches(patterns: Iterable[str], names: Iterable[str]) -> bool:
    lower = [name.lower() for name in names]
    return any(fnmatchcase(name, each.lower().replace("[", "[[]")) for each in patterns for name in lower)
