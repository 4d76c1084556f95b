"""What the catalog knows of the production models and all that feeds them, as plain types.

Assets are URNs, one for each group of siblings. Column names are in lower case unless they are for show.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal, TypeVar

from rootcase.cases.models.alarm import Reach, Unchecked
from rootcase.cases.models.finding import Invariant
from rootcase.cases.wording import label, listed

T = TypeVar("T")
Column = tuple[str, str]
"""An asset and one of its columns."""


@dataclass(frozen=True)
class Typed:
    name: str
    """As the schema spells it."""
    native: str
    family: str
    """`integer`, `fraction`, `text` and so on. Empty when the schema does not tell."""


@dataclass(frozen=True)
class Need:
    """A column that a model reads, through a feature or in training."""

    via: str
    """The feature, the key of its feature table, or the training job."""
    column: Column
    basis: Literal["lineage", "name", "table"]
    """Lineage names it, the feature has its name, or the model is trained on the whole table."""
    declared: Typed | None = None
    """The type that the feature states, or that the training run logged."""

    @property
    def is_key(self) -> bool:
        return self.via.startswith("urn:li:mlPrimaryKey:")


@dataclass
class Model:
    urn: str
    name: str
    owners: list[str] = field(default_factory=list)
    trained_at: datetime | None = None
    features: list[str] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)


@dataclass(frozen=True)
class Schema:
    written: datetime
    columns: Mapping[str, Typed]
    """In the table's order."""

    def has(self, column: str) -> bool:
        """A schema may list a struct without its fields, or the fields without the struct."""
        if column in self.columns:
            return True
        root = column.partition(".")[0]
        inner = [name for name in self.columns if name.startswith(f"{root}.")]
        return any(name.startswith(f"{column}.") for name in inner) or (root in self.columns and not inner)


def schema_at(versions: list[Schema], at: datetime | None) -> Schema:
    """The version in force then, or else the oldest that is known."""
    return next((each for each in reversed(versions) if at and each.written <= at), versions[0])


@dataclass(frozen=True)
class Failing:
    """An assertion whose last verdict is a failure."""

    urn: str
    asset: str
    name: str
    column: str | None
    last: datetime
    since: datetime
    freshness: bool = False
    invariant: Invariant | None = None


@dataclass(frozen=True)
class Decertified:
    asset: str
    mark: str
    at: datetime | None
    """None when only the mark itself says so."""


@dataclass
class Estate:
    """Fill it before asking it anything: it keeps the indexes that it builds."""

    models: dict[str, Model] = field(default_factory=dict)
    parents: dict[str, list[str]] = field(default_factory=dict)
    """From the models up, through features and jobs."""
    tables: list[str] = field(default_factory=list)
    """The datasets among them that the catalog describes."""
    logged: set[str] = field(default_factory=set)
    """The datasets that are only MLflow's record of what a run read. Any later run may overwrite one."""
    inputs: dict[Column, set[Column]] = field(default_factory=dict)
    """Column lineage, from every need up."""
    guessed: set[Column] = field(default_factory=set)
    """The columns that have no lineage, and whose inputs are their parents' columns of the same name."""
    schemas: dict[str, list[list[Schema]]] = field(default_factory=dict)
    """For each sibling that has a schema, its versions, oldest first."""
    failing: list[Failing] = field(default_factory=list)
    owners: dict[str, list[str]] = field(default_factory=dict)
    decertified: list[Decertified] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    unchecked: list[Unchecked] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def name(self, urn: str) -> str:
        return self.names.get(urn) or label(urn)

    def ever_had(self, column: Column) -> bool:
        return any(each.has(column[1]) for versions in self.schemas.get(column[0], ()) for each in versions)

    def reach(self, origin: str) -> list[Reach]:
        """Every production model below a table, each by its shortest path through any feature."""
        came = _spread([origin], self._children)
        found = []
        for urn in sorted(self.models.keys() & came.keys()):
            features = [feature for feature in self.models[urn].features if feature in came]
            path = min((_path(came, feature) for feature in features), key=len, default=_path(came, urn)[:-1])
            found.append(self._reach(self.models[urn], features, [*path, urn], self.name(origin)))
        return found

    def reach_of_column(self, origin: Column) -> list[Reach]:
        """Only the models whose features or training read the column."""
        came = _spread([origin], self._outputs)
        needs = defaultdict(list)
        for column in came:
            for urn, need in self.needs.get(column, ()):
                needs[urn].append(need)
        found = []
        for urn in sorted(needs):
            model, nearest = self.models[urn], needs[urn][0]
            path = [*(asset for asset, _ in _path(came, nearest.column)), nearest.via, urn]
            features = sorted({need.via for need in needs[urn]}.intersection(model.features))
            what = f"{self.name(origin[0])}.{origin[1]}"
            found.append(self._reach(model, features, list(dict.fromkeys(path)), what))
        return found

    def tables_of(self, model: Model) -> list[str]:
        return [urn for urn in _spread([model.urn], self.parents) if urn.startswith("urn:li:dataset:")]

    def tables_read_by(self, urn: str) -> list[str]:
        """A table stands for itself."""
        return [urn] if urn.startswith("urn:li:dataset:") else self.tables_above(urn)

    def tables_above(self, urn: str) -> list[str]:
        """The datasets that it reads, itself or through the job that makes it."""
        near = self.parents.get(urn, [])
        jobs = [each for each in near if each.startswith(("urn:li:dataJob:", "urn:li:dataProcessInstance:"))]
        every = dict.fromkeys([*near, *(each for job in jobs for each in self.parents[job])])
        return [each for each in every if each.startswith("urn:li:dataset:") and each != urn]

    def above(self, columns: Iterable[Column]) -> list[Column]:
        """These columns, and all that they are made from."""
        return list(_spread(columns, self.inputs))

    @cached_property
    def needs(self) -> dict[Column, list[tuple[str, Need]]]:
        """With the URN of the model that has each."""
        found = defaultdict(list)
        for model in self.models.values():
            for need in model.needs:
                found[need.column].append((model.urn, need))
        return dict(found)

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        return _reversed(self.parents)

    @cached_property
    def _outputs(self) -> dict[Column, list[Column]]:
        return _reversed(self.inputs)

    def _reach(self, model: Model, features: list[str], path: list[str], what: str) -> Reach:
        names = listed([self.name(feature) for feature in features])
        fed = f"the feature{'s' * (len(features) > 1)} {names}" if features else "the training"
        between = [self.name(urn) for urn in path[1:-1] if urn not in features and urn not in self.logged]
        through = f", through {listed(between)}" if between else ""
        evidence = f"{what} feeds {fed} of {model.name}{through}."
        return Reach(
            model=model.urn,
            name=model.name,
            features=features,
            path=path,
            evidence=evidence,
            owners=model.owners,
        )


def _spread(start: Iterable[T], links: Mapping[T, Collection[T]]) -> dict[T, T | None]:
    """All that is reached, nearest first, each with where it was reached from. Cycles end."""
    came: dict[T, T | None] = dict.fromkeys(start)
    queue = list(came)
    for here in queue:
        for there in links.get(here, ()):
            if there not in came:
                came[there] = here
                queue.append(there)
    return came


def _path(came: Mapping[T, T | None], end: T) -> list[T]:
    path = [end]
    while (before := came[path[-1]]) is not None:
        path.append(before)
    return path[::-1]


def _reversed(links: Mapping[T, Collection[T]]) -> dict[T, list[T]]:
    found = defaultdict(list)
    for near in sorted(links, key=str):
        for far in links[near]:
            found[far].append(near)
    return found
