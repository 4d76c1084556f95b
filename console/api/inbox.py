"""`GET /api/inbox`: what needs a verdict first."""

from collections.abc import Sequence
from typing import Annotated, get_args

from fastapi import APIRouter, Query
from pydantic import BaseModel, BeforeValidator, Field

from rootcase.cases.models.alarm import Severity
from rootcase.cases.models.case import OPEN, Status
from rootcase.cases.models.finding import Grade
from rootcase.cases.store import Store
from rootcase.cases.store.tables import changes
from rootcase.cases.store.tables.summaries import InboxRow

MAX_LIMIT, MAX_SEARCH = 500, 200


def _each(given: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for value in given for name in value.replace(",", " ").split()))


def _statuses(given: Sequence[str]) -> list[str]:
    return [status for name in _each(given) for status in (OPEN if name == "open" else [name])]


class Filters(BaseModel):
    status: Annotated[list[Status], BeforeValidator(_statuses)] = Field(
        [], description="Repeat it, or separate with commas. `open` stands for the three open ones."
    )
    grade: Annotated[list[Grade], BeforeValidator(_each)] = []
    severity: Annotated[list[Severity], BeforeValidator(_each)] = []
    q: str = Field("", max_length=MAX_SEARCH, description="Words that must all occur, in any case.")
    limit: int = Field(50, ge=1, le=MAX_LIMIT)
    cursor: str = Field("", max_length=400, pattern=r"^(\d{17}.+)?$", description="A page's `next_cursor`.")


class Inbox(BaseModel):
    cases: list[InboxRow]
    total: int = Field(description="How many cases match, on all pages.")
    counts: dict[Status, int] = Field(description="How many match in each status, whichever was asked for.")
    next_cursor: str | None
    seq: int = Field(description="`/api/events?after=` with this gives every later change.")


def router(store: Store) -> APIRouter:
    routes = APIRouter()

    @routes.get("/api/inbox")
    def inbox(filters: Annotated[Filters, Query()]) -> Inbox:
        """Cases that wait for a verdict, then other open ones, each by severity; then closed ones."""
        return read_inbox(store, filters)

    return routes


def read_inbox(store: Store, filters: Filters) -> Inbox:
    words = filters.q.replace("\0", " ").casefold().split()
    matching = " AND ".join(
        [_among("grade", filters.grade), _among("severity", filters.severity)]
        + ["words LIKE ? ESCAPE '!'"] * len(words)
    )
    values = [*filters.grade, *filters.severity, *map(_containing, words)]
    with store.read() as db:
        # Read first: a change that lands during the reads below is then repeated by the feed, never lost.
        seq = changes.head(db)
        counted = dict(
            db.execute(f"SELECT status, count(*) FROM summaries WHERE {matching} GROUP BY 1", values)
        )
        rows = db.execute(
            f"SELECT place, body FROM summaries WHERE place > ? AND {_among('status', filters.status)}"
            f" AND {matching} ORDER BY place LIMIT ?",
            [filters.cursor, *filters.status, *values, filters.limit + 1],
        ).fetchall()
    page = rows[: filters.limit]
    counts: dict[Status, int] = {status: counted.get(status, 0) for status in get_args(Status)}
    return Inbox(
        cases=[InboxRow.model_validate_json(body) for _, body in page],
        total=sum(counts[status] for status in set(filters.status or counts)),
        counts=counts,
        next_cursor=page[-1][0] if len(rows) > len(page) else None,
        seq=seq,
    )


def _among(column: str, values: Sequence[str]) -> str:
    return f"{column} IN ({', '.join('?' * len(values))})" if values else "TRUE"


def _containing(word: str) -> str:
    return "%" + word.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
