"""The scenarios that ship with Rootcase. Each is a folder that holds data only."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from rootcase.cases.models.finding import Record
from rootcase.cases.models.proposal import Kind
from rootcase.config.files import read_yaml
from rootcase.config.patrol import Detector
from rootcase.errors import UserError

DEFAULT_SCENARIO = "tip_reconciliation"

_SHIPPED = Path(__file__).parent


class Edit(Record):
    """Replaces the one place where `find` occurs in a file of the dbt project."""

    path: str
    find: str
    replace: str


class Fault(Record):
    sql: list[str] = Field(default_factory=list)
    """Statements on the raw tables. `getvariable('first_new_date')` is the first day that just arrived."""
    edits: list[Edit] = Field(default_factory=list)


class CatalogFault(Record):
    """A change to a DataHub data pack, which stands in for the demo warehouse."""

    pack: str
    dataset: str
    drop_column: str


class ExpectedCause(Record):
    asset: str
    column: str | None = None
    kind: str
    grade: Literal["proven", "verified"]


class ExpectedAlarm(Record):
    detector: Detector
    origin: str
    column: str | None = None


class Patrol(Record):
    """What a pass over the scenario's `metadata.yml` must end in."""

    alarms: list[ExpectedAlarm]
    """One incident each."""
    spared: list[str] = Field(default_factory=list)
    """Assets that no blast radius may hold."""
    proposals: list[Kind] = Field(default_factory=list)


class Scenario(Record):
    name: str
    folder: Path
    title: str
    story: str
    fault: Fault | None = None
    check: str | None = None
    """The name of a dbt test or model that the fault must fail. It may fail others too."""
    proposed: Edit | None = None
    """An edit that `check` must stop, on the healthy build."""
    catalog: CatalogFault | None = None
    patrol: Patrol | None = None
    causes: list[ExpectedCause] = Field(default_factory=list)
    affected: list[str] = Field(default_factory=list)
    """Assets that the blast radius must hold."""

    @property
    def playbook(self) -> Path:
        return self.folder / "playbook.yml"

    @property
    def metadata(self) -> Path:
        return self.folder / "metadata.yml"

    @property
    def on_warehouse(self) -> bool:
        return not (self.catalog or self.patrol)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.patrol:
            if self.fault or self.check or self.catalog or self.causes:
                raise ValueError("give `patrol` with no `fault`, `check`, `catalog` or `causes`")
        elif self.catalog:
            if self.fault or self.check or not self.causes:
                raise ValueError("give a `catalog` fault with its `causes`, and no `fault` or `check`")
        elif (self.fault is None) != (self.check is None) or (self.causes and self.fault is None):
            raise ValueError("give a `fault` with the `check` it fails, or no fault, check or causes")
        return self


def load_scenarios(root: Path = _SHIPPED) -> dict[str, Scenario]:
    """Those that play on the demo warehouse."""
    return {name: scenario for name, scenario in all_scenarios(root).items() if scenario.on_warehouse}


def all_scenarios(root: Path = _SHIPPED) -> dict[str, Scenario]:
    """By name, the default first."""
    files = sorted(root.glob("*/scenario.yml"), key=lambda path: (path.parent.name != DEFAULT_SCENARIO, path))
    return {path.parent.name: _read(path) for path in files}


def get_scenario(name: str) -> Scenario:
    scenarios = all_scenarios()
    if name not in scenarios:
        raise UserError(f"There is no scenario named {name!r}.", f"Choose one of: {', '.join(scenarios)}.")
    return scenarios[name]


def _read(path: Path) -> Scenario:
    fields = read_yaml(path)
    if not isinstance(fields, dict):
        raise UserError(f"{path} is not a scenario.", "Write a mapping with at least `title` and `story`.")
    try:
        return Scenario.model_validate(fields | {"name": path.parent.name, "folder": path.parent})
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "the scenario"
        raise UserError(f"{path}: {field}: {first['msg']}.") from error
