"""Which work a worker takes, how much of it at once, and how it logs and stops."""

from typing import Literal, get_args

from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from rootcase.config.section import DAY, Section

Queue = Literal["main", "warehouse", "llm", "outbound"]
QUEUES: tuple[Queue, ...] = get_args(Queue)
MAX_LIMIT = 256


def parse_queues(given: str | list[str]) -> list[Queue]:
    names = {name.strip().lower() for name in (given.split(",") if isinstance(given, str) else given)} - {""}
    if not names or not names <= set(QUEUES):
        raise PydanticCustomError("queues", f"Input should be one or more of {', '.join(QUEUES)}")
    return [queue for queue in QUEUES if queue in names]


class WorkerSettings(Section):
    queues: list[Queue] = list(QUEUES)
    # Checking new data holds one place while it waits for the investigations, which need another.
    main_limit: int = Field(default=4, ge=2, le=MAX_LIMIT)
    warehouse_limit: int = Field(default=4, ge=2, le=MAX_LIMIT)
    llm_limit: int = Field(default=4, ge=1, le=MAX_LIMIT)
    outbound_limit: int = Field(default=8, ge=1, le=MAX_LIMIT)
    shutdown_seconds: float = Field(default=20, ge=0, le=DAY)
    """How long running activities may go on after the signal to stop."""
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """Of the JSON log."""

    @field_validator("queues", mode="before")
    @classmethod
    def _are_queues(cls, given: object) -> list[Queue]:
        return parse_queues([str(each) for each in given] if isinstance(given, list) else str(given))

    @field_validator("log_format", "log_level", mode="before")
    @classmethod
    def _in_any_case(cls, given: object) -> object:
        return given.lower() if isinstance(given, str) else given

    def limit(self, queue: Queue) -> int:
        return int(getattr(self, f"{queue}_limit"))
