"""What the injector does to a project, and the truth that it leaves beside an incident."""

from dataclasses import dataclass, field
from pathlib import Path

from rootcase.cases.models.finding import Record
from rootcase.scenarios.injector.survey import Column, Table

TRUTH_FILE = "truth.json"


class Origin(Record):
    asset: str
    column: str | None = None
    rows: int | None = None
    """The rows that were changed. None where rows have no meaning, as in code or a schema."""
    provable: bool = True
    """False where nothing is wrong, so that the name is true and a proof is not."""
    alternatives: list["Origin"] = []
    """Other names for the same cause, which are as true."""

    @property
    def names(self) -> list["Origin"]:
        return [self, *self.alternatives]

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
class Rewrite:
    """A column's new value in some rows, as SQL over the row as it was."""

    table: Table
    column: Column
    value: str
    rows: str
    inverse: str | None = None
    """What gives the old value back from the new one, `{}`, where no rounding is in the way."""
    evident: bool = False
    """Whether the healthy values alone show what was done, as with a factor or a respelling."""


@dataclass(frozen=True)
class Change:
    """A fault, a valid change of the business, or a harmless change."""

    origin: Origin
    story: str
    """What was done, without any value from the data."""
    statements: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    """The nodes whose rows the statements change."""
    edit: Edit | None = None
    counted: bool = False
    """Whether the rows that the last statement changes are the origin's rows."""
    witness: str = ""
    """What knows the right value, if that follows from the form alone."""
    rewrites: tuple[Rewrite, ...] = field(default=(), compare=False)
    """Otherwise, what the data must be asked about."""
    trips: tuple[str, ...] = ()
    """If set, the only tests that it may fail. A valid change that fails another left the data at odds."""
    fans_out: bool = False
    """Whether it gives a key a second row, so that a join on that key is as much the origin."""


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
    sound: str = ""
    """The name of the build with the new data and the harmless changes, and no fault."""
    valid: bool = False
    """Whether the business changed, and nothing is corrupt."""
    witnesses: list[str] = []
    """For each origin, what knows the right value. Empty where nothing does."""

    @property
    def has_witness(self) -> bool:
        return bool(self.witnesses) and all(self.witnesses)

    @classmethod
    def read(cls, folder: Path) -> "Truth":
        return cls.model_validate_json((folder / TRUTH_FILE).read_bytes())
