"""What the injector does to a project, and the truth that it leaves beside an incident."""

from dataclasses import dataclass
from pathlib import Path

from rootcase.cases.finding import Record

TRUTH_FILE = "truth.json"


class Origin(Record):
    asset: str
    column: str | None = None

    def __str__(self) -> str:
        return f"{self.asset} ({self.column})" if self.column else self.asset


@dataclass(frozen=True)
class Edit:
    """A file's new text, and what that does to compiled SQL, so that it can be screened without dbt."""

    path: str
    text: str
    nodes: tuple[str, ...] = ()
    old: str = ""
    """The text to replace in those nodes' compiled SQL. If empty, `new` is appended."""
    new: str = ""

    def compiled(self, node: str, sql: str) -> str:
        if node not in self.nodes:
            return sql
        return sql.replace(self.old, self.new) if self.old else sql + self.new


@dataclass(frozen=True)
class Change:
    """A fault or a harmless change. Only its effect on the checks tells which."""

    origin: Origin
    story: str
    """What was done, without any value from the data."""
    statements: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    """The nodes whose rows the statements change."""
    edit: Edit | None = None


class Truth(Record):
    id: str
    project: str
    kind: str
    form: str
    origins: list[Origin]
    fault: list[str]
    harmless: list[str]
    statements: list[str]
    commands: list[str]
    commits: list[str]
    """The files committed since the healthy build, oldest first."""
    uncommitted: list[str]
    failed: list[str]
    healthy: str
    """The name of the healthy build that this incident followed."""

    @classmethod
    def read(cls, folder: Path) -> "Truth":
        return cls.model_validate_json((folder / TRUTH_FILE).read_bytes())
