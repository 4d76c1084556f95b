"""How far the workflow has taken a case. This is what makes each step safe to run twice."""

from datetime import datetime

from rootcase.cases.finding import Record


class Progress(Record):
    workflow_id: str = ""
    traceparent: str = ""
    """The W3C context of the incident's trace, so that later commands add to the same one."""
    has_evidence: bool = False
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
    filed: int = 0
    """The revision that the catalog holds."""
    assertion_failed_at: datetime | None = None
    """A dbt run from before this time cannot show that the incident is over."""

    @property
    def settled(self) -> bool:
        """Whether nothing is left to do before the verdict."""
        return self.outcome is not None and self.filed >= self.revision
