"""`GET /api/analytics`: how the cases of the last days went."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from math import ceil
from statistics import median
from typing import Annotated, NamedTuple, get_args

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from rootcase.cases.models.case import OPEN, Promotion, Status, now
from rootcase.cases.models.finding import Grade
from rootcase.cases.store import Store
from rootcase.cases.store.tables.summaries import Measures, charges_of
from rootcase.cases.wording import label
from rootcase.patrolling import history

MAX_DAYS, MAX_DAILY, MAX_OFFENDERS, MAX_ASSERTIONS, MAX_PASSES = 3660, 92, 10, 100, 100
_UNUSED = "Always 0. It is kept for clients that read it."


class Duration(BaseModel):
    """Seconds from the opening of a case, over the `count` cases that got that far."""

    count: int
    median: float | None
    p90: float | None


class Period(BaseModel):
    """The cases that were opened in it. Times are medians, in seconds."""

    start: date
    cases: int
    proven: int
    diagnose: float | None
    acknowledge: float | None
    resolve: float | None
    write_backs: int


class Offender(BaseModel):
    """An asset that was the origin of more than one case."""

    asset: str
    name: str
    cases: int
    open: int
    last_case: str
    last_at: datetime


class Memory(BaseModel):
    hits: int = Field(description="Cases whose cause a remembered incident had, or pointed to.")
    queries_before: int = Field(default=0, description=_UNUSED)
    queries_after: int = Field(default=0, description=_UNUSED)
    queries_saved: int = Field(default=0, description=_UNUSED)
    muted: int = Field(description="Cases that a remembered dismissal closed, so that nobody was paged.")


class Assertion(BaseModel):
    urn: str
    asset: str
    name: str
    statement: str
    case_id: str
    promoted_at: datetime
    retired: bool
    catches: int = Field(description="Cases that it failed in, but not dismissed ones or `case_id`.")
    last_catch: str | None


class Assertions(BaseModel):
    active: int
    retired: int
    catches: int
    items: list[Assertion] = Field(description=f"The {MAX_ASSERTIONS} with the most catches.")


class PatrolPass(BaseModel):
    id: str
    at: datetime
    trigger: history.Trigger
    seconds: float
    models: int
    datasets: int
    alarms: int
    opened: int
    resolved: int
    error: str | None


class WriteBacks(BaseModel):
    total: int = Field(description="Times that an incident was sent to the catalog.")
    cases: int
    pending: dict[str, int] = Field(description="Cases with a write still owed, by destination.")


class Analytics(BaseModel):
    days: int
    since: date
    cases: int
    statuses: dict[Status, int]
    grades: dict[Grade, int] = Field(description="Leaves out cases that are still being investigated.")
    share_proven: float | None = Field(description="Of `grades`, from 0 to 1.")
    diagnose: Duration
    acknowledge: Duration
    resolve: Duration
    period_days: int
    trend: list[Period] = Field(description="Oldest first, with no gaps.")
    offenders: list[Offender]
    memory: Memory
    assertions: Assertions
    patrol: list[PatrolPass] = Field(description=f"The last {MAX_PASSES} at most, newest first.")
    write_backs: WriteBacks
    llm_usd: float
    llm_unpriced: int = Field(
        description="Cases with replies that have no price, which `llm_usd` leaves out."
    )


class _Case(NamedTuple):
    id: str
    status: Status
    grade: Grade
    opened: float
    took: Measures

    @property
    def resolved(self) -> float | None:
        """A run that passes without a real fix is timed too, and leaves the case open."""
        return self.took.resolved if self.status == "resolved" else None


def router(store: Store) -> APIRouter:
    routes = APIRouter()

    @routes.get("/api/analytics")
    def analytics(days: Annotated[int, Query(ge=1, le=MAX_DAYS)] = 30) -> Analytics:
        """Figures for the cases that were opened in the last `days` days in UTC, today included."""
        return analyse(store, days, now().date())

    return routes


def analyse(store: Store, days: int, today: date) -> Analytics:
    since = datetime.combine(today - timedelta(days - 1), time(), UTC)
    with store.read() as db:
        rows = db.execute(
            "SELECT id, status, grade, opened, measures FROM summaries WHERE opened >= ? ORDER BY opened",
            (since.timestamp(),),
        ).fetchall()
    cases = [_Case(*row[:4], Measures.model_validate_json(row[4])) for row in rows]  # type: ignore[call-arg]
    statuses = Counter(case.status for case in cases)
    grades = Counter(case.grade for case in cases if case.status != "investigating")
    step = 1 if days <= MAX_DAILY else 7
    return Analytics(
        days=days,
        since=since.date(),
        cases=len(cases),
        statuses={status: statuses[status] for status in get_args(Status)},
        grades={grade: grades[grade] for grade in get_args(Grade)},
        share_proven=grades["proven"] / grades.total() if grades else None,
        diagnose=_duration(case.took.diagnosed for case in cases),
        acknowledge=_duration(case.took.acknowledged for case in cases),
        resolve=_duration(case.resolved for case in cases),
        period_days=step,
        trend=_trend(cases, since, ceil(days / step), timedelta(step)),
        offenders=_offenders(cases),
        memory=Memory(
            hits=sum(case.took.recalled or case.took.muted for case in cases),
            muted=sum(case.took.muted for case in cases),
        ),
        assertions=_assertions(store.promotions(active_only=False), cases),
        patrol=[_pass(made) for made in history.passes(store, MAX_PASSES) if made.at >= since],
        write_backs=WriteBacks(
            total=sum(case.took.write_backs for case in cases),
            cases=sum(case.took.write_backs > 0 for case in cases),
            pending=Counter(destination for case in cases for destination in case.took.pending),
        ),
        llm_usd=_spent(store, cases, since),
        llm_unpriced=sum(case.took.unpriced_calls > 0 for case in cases),
    )


def _spent(store: Store, cases: Sequence[_Case], since: datetime) -> float:
    """A charge counts once, however many cases its search opened or joined."""
    charges = {charge for case in cases for charge in case.took.charges.items()}
    # Records are read only where a summary does not account for its whole cost.
    if short := {case.id for case in cases if round(case.took.usd - sum(case.took.charges.values()), 6)}:
        joined = [id_ for id_, its in store.absorbed(since).items() if short.intersection(its.outcome or ())]
        for case_id in (*short, *joined):
            charges.update(charges_of(store.load(case_id)[0]).items())
    return round(sum(usd for _, usd in charges), 8)


def _duration(times: Iterable[float | None]) -> Duration:
    known = sorted(seconds for seconds in times if seconds is not None)
    if not known:
        return Duration(count=0, median=None, p90=None)
    return Duration(count=len(known), median=median(known), p90=known[ceil(len(known) * 9 / 10) - 1])


def _trend(cases: Sequence[_Case], since: datetime, periods: int, step: timedelta) -> list[Period]:
    groups: list[list[_Case]] = [[] for _ in range(periods)]
    start, length = since.timestamp(), step.total_seconds()
    for case in cases:
        # Another machine's clock may be ahead of ours.
        groups[min(int((case.opened - start) // length), periods - 1)].append(case)
    return [
        Period(
            start=(since + number * step).date(),
            cases=len(group),
            proven=sum(case.grade == "proven" for case in group),
            diagnose=_duration(case.took.diagnosed for case in group).median,
            acknowledge=_duration(case.took.acknowledged for case in group).median,
            resolve=_duration(case.resolved for case in group).median,
            write_backs=sum(case.took.write_backs for case in group),
        )
        for number, group in enumerate(groups)
    ]


def _offenders(cases: Sequence[_Case]) -> list[Offender]:
    by_origin: dict[str, list[_Case]] = defaultdict(list)
    for case in cases:
        for asset in case.took.origins:
            by_origin[asset].append(case)
    worst = sorted(by_origin.items(), key=lambda item: (-len(item[1]), -item[1][-1].opened))
    return [
        Offender(
            asset=asset,
            name=label(asset),
            cases=len(found),
            open=sum(case.status in OPEN for case in found),
            last_case=found[-1].id,
            last_at=datetime.fromtimestamp(found[-1].opened, UTC),
        )
        for asset, found in worst[:MAX_OFFENDERS]
        if len(found) > 1
    ]


def _assertions(promotions: Sequence[Promotion], cases: Sequence[_Case]) -> Assertions:
    failed_in: dict[str, list[str]] = defaultdict(list)
    for case in (case for case in cases if case.status != "dismissed"):
        for urn in case.took.assertions:
            failed_in[urn].append(case.id)
    items = []
    for promotion in reversed(promotions):
        caught = [case_id for case_id in failed_in[promotion.urn] if case_id != promotion.case_id]
        items.append(
            Assertion(
                urn=promotion.urn,
                asset=promotion.invariant.asset,
                name=label(promotion.invariant.asset),
                statement=promotion.invariant.statement,
                case_id=promotion.case_id,
                promoted_at=promotion.promoted_at,
                retired=promotion.retired_at is not None,
                catches=len(caught),
                last_catch=caught[-1] if caught else None,
            )
        )
    retired = sum(item.retired for item in items)
    return Assertions(
        active=len(items) - retired,
        retired=retired,
        catches=sum(item.catches for item in items),
        items=sorted(items, key=lambda item: -item.catches)[:MAX_ASSERTIONS],
    )


def _pass(made: history.Pass) -> PatrolPass:
    return PatrolPass(
        **made.model_dump(include={"id", "at", "trigger", "seconds", "models", "datasets", "error"}),
        alarms=sum(made.alarms.values()),
        opened=len(made.opened),
        resolved=len(made.resolved),
    )
