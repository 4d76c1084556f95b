"""How far the workflow has taken a case. This is what makes each step safe to run twice."""

from datetime import datetime
from typing import Any

from rootcase.cases.models.finding import Record
from rootcase.cases.models.investigator import Held
from rootcase.cases.models.slack_thread import Thread


class Filing(Record):
    """What Rootcase has written to the catalog for a case."""

    urn: str = ""
    written: dict[str, list[str]] = {}
    """Digests of its own values for the incident's fields. Any other value is a person's."""
    closed: bool = False
    """Whether the incident has been resolved. If it is active again, a person reopened it."""
    marked: list[str] = []
    """The assets that may carry its tags and notes."""
    counted: list[str] = []
    """The assets whose properties may count it."""


class Progress(Record):
    workflow_id: str = ""
    traceparent: str = ""
    """The W3C context of the incident's trace, so that later commands add to the same one."""
    has_evidence: bool = False
    stamp: str = ""
    """Of the warehouse, when the evidence was collected."""
    fields: dict[str, Any] = {}
    """What the evidence step found in each table's columns, for the next step. It holds no value."""
    held: Held | None = None
    outcome: list[str] | None = None
    """The cases that verification put these checks in. None until it has."""
    joined: str | None = None
    """The open case that took over all of the checks, and that this id now stands for."""
    revision: int = 0
    """Goes up whenever the checks, causes or grade change."""
    fetched: int = 0
    """The revision that the context was fetched for."""
    diagnosed: int = 0
    """The revision that the diagnosis describes."""
    proposed: int = 0
    """The revision that the remedies and proposals were made for."""
    filed: int = 0
    """The revision that the catalog holds, or that the outbox owes it."""
    filing: Filing = Filing()
    thread: Thread = Thread()
    alerted: dict[str, list[str]] = {}
    """The events that each alert destination has taken."""
    run_url: str | None = None
    """The workflow's page in Temporal's UI."""
    nudges: dict[str, float] = {}
    """When to `remind` and to `escalate`, in epoch seconds, until that is done."""
    assertion_failed_at: datetime | None = None
    """A dbt run from before this time cannot show that the incident is over."""

    @property
    def settled(self) -> bool:
        """Whether nothing is left to do before the verdict."""
        return self.outcome is not None and self.filed >= self.revision
