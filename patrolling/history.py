"""The history of the patrol's passes."""

from datetime import UTC, datetime
from typing import Literal

from rootcase.cases.models.alarm import Alarm, Unchecked
from rootcase.cases.models.finding import Record
from rootcase.cases.store import Store

MAX_PASSES = 5000
MAX_KEPT = 20
"""Of a pass's silenced alarms and of what it left unchecked. Their counts are whole."""

Trigger = Literal["command", "schedule"]


class Silenced(Record):
    """An alarm that rings, and was not filed."""

    alarm: Alarm
    by: Literal["mute", "dismissal"]
    reason: str
    until: datetime


class Pass(Record):
    id: str
    at: datetime
    trigger: Trigger
    seconds: float = 0.0
    models: int = 0
    datasets: int = 0
    alarms: dict[str, int] = {}
    """How many rang, by detector."""
    opened: list[str] = []
    """The ids under which cases were opened. Verification may yet join one to another case."""
    ongoing: list[str] = []
    """The cases that were open already, and whose alarms rang or could not be checked."""
    resolved: list[str] = []
    silenced: list[Silenced] = []
    silenced_count: int = 0
    unchecked: list[Unchecked] = []
    unchecked_count: int = 0
    notes: list[str] = []
    error: str | None = None
    """Why nothing could be checked."""


def record(store: Store, made: Pass) -> None:
    kept = made.model_copy(
        update={"silenced": made.silenced[:MAX_KEPT], "unchecked": made.unchecked[:MAX_KEPT]}
    )
    with store.transaction() as connection:
        connection.execute(
            "INSERT INTO patrol_passes VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
            (made.id, made.at.astimezone(UTC).isoformat(timespec="microseconds"), kept.model_dump_json()),
        )
        connection.execute(
            "DELETE FROM patrol_passes"
            " WHERE at < (SELECT at FROM patrol_passes ORDER BY at DESC LIMIT 1 OFFSET ?)",
            (MAX_PASSES - 1,),
        )


def passes(store: Store, limit: int = 100) -> list[Pass]:
    """The newest first."""
    with store.read() as connection:
        rows = connection.execute("SELECT body FROM patrol_passes ORDER BY at DESC LIMIT ?", (limit,))
        return [Pass.model_validate_json(body) for (body,) in rows]
