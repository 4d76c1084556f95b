"""What the catalog knows of everything upstream of one check, as plain types.

Assets are URNs, one for each group of siblings. Every series is in order of time, oldest first.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta


@dataclass(frozen=True)
class Result:
    """One run of an assertion or a job that came to a verdict."""

    at: datetime
    passed: bool
    run: str = ""


@dataclass(frozen=True)
class Assertion:
    urn: str
    asset: str
    name: str
    columns: tuple[str, ...] = ()
    results: tuple[Result, ...] = ()
    freshness: bool = False
    sla: timedelta | None = None
    """How long the asset may go without an update."""


@dataclass(frozen=True)
class Activity:
    """When a table was written."""

    writes: tuple[datetime, ...] = ()
    row_counts: tuple[tuple[datetime, int], ...] = ()


@dataclass(frozen=True)
class LostColumn:
    """A column that an earlier version of a schema had and the next one lacked, or had with another type."""

    asset: str
    urn: str
    """The sibling whose schema changed."""
    column: str
    at: datetime
    exact: bool = False
    """False when `at` is only when the catalog learned of it."""
    renamed_to: str | None = None
    restored_at: datetime | None = None
    readers: tuple[str, ...] = ()
    """The assets whose column lineage points straight at it."""
    retyped: tuple[str, str] | None = None
    """Its type before and after, if the column itself stayed."""


@dataclass
class Facts:
    checked: list[str]
    results: tuple[Result, ...] = ()
    """The check's own."""
    parents: dict[str, list[str]] = field(default_factory=dict)
    """Table lineage, jobs included, from the checked assets up."""
    column_path: dict[str, set[str] | None] = field(default_factory=dict)
    """The assets that feed the check, with their columns in lower case. None stands for any column."""
    assertions: list[Assertion] = field(default_factory=list)
    runs: dict[str, tuple[Result, ...]] = field(default_factory=dict)
    activity: dict[str, Activity] = field(default_factory=dict)
    lost: list[LostColumn] = field(default_factory=list)
    never_there: list[tuple[str, str]] = field(default_factory=list)
    """Columns on the path that no known version of their asset's schema has."""
    names: dict[str, str] = field(default_factory=dict)
    ids: dict[str, str] = field(default_factory=dict)
    """The dbt ids of the assets that the project has."""
    limits: list[str] = field(default_factory=list)

    def name(self, asset: str) -> str:
        return self.names.get(asset, asset)

    def id(self, asset: str) -> str:
        return self.ids.get(asset, asset)
