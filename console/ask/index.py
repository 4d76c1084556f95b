"""What Ask knows of the catalog: each asset once, with what all of its siblings say."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import Catalog, urns
from rootcase.connectors.datahub.context.assets import describe
from rootcase.connectors.datahub.graph.names import key_name, read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.owners import owners_of
from rootcase.warehouse.dbt.nodes import Project, Result
from rootcase.warehouse.lineage.tracer import Lineage
from rootcase.warehouse.privacy.marks import names_a_mark

_TYPES = ("dataset", "dashboard", "chart", "dataJob", "mlModel", "mlFeature", "mlModelGroup")
_KINDS = {"dataset": "table", "dashboard": "dashboard", "chart": "chart", "dataJob": "job"}
_PLATFORM = re.compile(r"dataPlatform:(\w+)|\((\w+),")
_DESCRIBED: tuple[tuple[str, Any], ...] = (
    ("dataset", models.EditableDatasetPropertiesClass),
    ("dataset", models.DatasetPropertiesClass),
    ("dashboard", models.EditableDashboardPropertiesClass),
    ("dashboard", models.DashboardInfoClass),
    ("chart", models.ChartInfoClass),
    ("dataJob", models.DataJobInfoClass),
    ("mlModel", models.MLModelPropertiesClass),
)


@dataclass
class Column:
    type: str = ""
    description: str = ""
    labels: set[str] = field(default_factory=set)
    pii: bool = False


@dataclass(eq=False)
class Asset:
    urn: str
    id: str
    name: str
    type: str
    kind: str
    """What people call it: table, dashboard, chart, job or model."""
    members: list[str]
    platforms: list[str]
    owners: list[str]
    labels: set[str]
    """The names of its tags, terms and domains."""
    description: str = ""
    columns: dict[str, Column] = field(default_factory=dict)
    pii: bool = False
    """Whether it is marked as a whole."""

    @property
    def title(self) -> str:
        """The name, with what tells it from its namesakes."""
        return self.name if self.id != self.urn else f"{self.name} ({'/'.join(self.platforms) or self.type})"

    @property
    def spellings(self) -> set[str]:
        return {self.name, *map(key_name, self.members), *([self.id] if self.id != self.urn else [])}

    @property
    def schemas(self) -> set[str]:
        tables = (key_name(urn).split(".") for urn in self.members if self.kind == "table")
        return {pieces[-2].lower() for pieces in tables if len(pieces) > 1}


class Index:
    def __init__(self, catalog: Catalog, project: Project | None, pii_words: Iterable[str]) -> None:
        self.graph = graph = Graph(catalog, project)
        standing = graph.assets([urn for kind in _TYPES for urn in catalog.urns(kind)])
        live = {urn: 0 for urn in sorted(set(standing.values())) if not graph.is_removed(urn)}
        self.assets: dict[str, Asset] = {}
        for urn, found in describe(graph, live, {}).items():
            members = graph.members(urn)
            places = (match[1] or match[2] for match in map(_PLATFORM.search, members) if match)
            self.assets[urn] = Asset(
                urn=urn,
                id=found.id,
                name=found.name,
                type=found.type,
                kind=_KINDS.get(urns.entity_type(urn), "model"),
                members=members,
                platforms=list(dict.fromkeys(places)),
                owners=found.owners,
                labels={*found.tags, *found.terms, *found.domains},
            )
        self._known = {name: a for a in self.assets.values() for name in (a.id, *a.members)}
        for node in project.nodes.values() if project else ():
            if node.kind != "test" and (asset := self._known.get(urns.asset_urn(node, catalog.env))):
                self._known[node.id] = asset
        self.checks = {n.name: n for n in project.nodes.values() if n.kind == "test"} if project else {}
        self.results: dict[str, Result] = {}
        """The last dbt run's, by unique id."""
        self.lineage = project and Lineage(project, lambda _: None)
        self._read_descriptions(catalog)
        self._read_columns(catalog)

        people = {owner for found in owners_of(graph, live).values() for owner in found}
        people.update(catalog.urns("corpuser"), catalog.urns("corpGroup"))
        self.people = {urn: name.text for urn, name in read_names(catalog, people).items()}
        self.labels = set(_labels(catalog, [*catalog.urns("tag"), *catalog.urns("glossaryTerm")]).values())
        self.labels.update(_labels(catalog, catalog.urns("domain")).values())
        for asset in self.assets.values():
            self.labels.update(asset.labels, *(column.labels for column in asset.columns.values()))
        words = list(pii_words)
        marks = {label for label in self.labels if names_a_mark(label, words)}
        for asset in self.assets.values():
            asset.pii = bool(marks & asset.labels)
            for column in asset.columns.values():
                column.pii = bool(marks & column.labels)

    def get(self, name: str) -> Asset | None:
        """By dbt unique id, or by any of its URNs."""
        return self._known.get(name)

    def some(self, names: Iterable[str]) -> list[Asset]:
        return list(dict.fromkeys(filter(None, map(self.get, names))))

    def tests_reading(self, asset: Asset, column: str | None) -> list[str]:
        """dbt's tests of this table, or those that a column reaches through any number of models."""
        project, node = self.graph.project, self.graph.node_id(asset.urn)
        if not (project and self.lineage and node):
            return []
        found = []
        for test in (project.nodes[each] for each in sorted(project.downstream(node))):
            if not test.test:
                continue
            if column is None:
                reads = node in test.parents
            elif not test.sql or (traced := self.lineage.of(test.id)).problem:
                reads = test.test.attached_to == node and (test.test.column or "").lower() == column
            else:
                reads = column in self.lineage.reads(traced, outputs=not traced.stars).get(node, ())
            found += [test.name] * reads
        return found

    def _of_type(self, entity_type: str) -> list[str]:
        return [name for name in self._known if name.startswith(f"urn:li:{entity_type}:")]

    def _read_descriptions(self, catalog: Catalog) -> None:
        for entity_type, aspect in _DESCRIBED:
            for urn, found in catalog.read(self._of_type(entity_type), aspect).items():
                asset = self._known[urn]
                asset.description = asset.description or " ".join((found.description or "").split())

    def _read_columns(self, catalog: Catalog) -> None:
        datasets = self._of_type("dataset")
        fields: list[tuple[str, models.SchemaFieldClass | models.EditableSchemaFieldInfoClass]] = []
        for urn, schema in catalog.read(datasets, models.SchemaMetadataClass).items():
            fields += [(urn, each) for each in schema.fields]
        for urn, edited in catalog.read(datasets, models.EditableSchemaMetadataClass).items():
            fields += [(urn, each) for each in edited.editableSchemaFieldInfo]
        entities = [urns.column_urn(urn, each.fieldPath) for urn, each in fields]
        tags = catalog.read(set(entities), models.GlobalTagsClass)
        terms = catalog.read(set(entities), models.GlossaryTermsClass)
        marked: list[tuple[Column, str]] = []
        for (urn, each), entity in zip(fields, entities, strict=True):
            column = self._known[urn].columns.setdefault(urns.column_name(each.fieldPath), Column())
            column.type = column.type or getattr(each, "nativeDataType", "")
            column.description = column.description or " ".join((each.description or "").split())
            for tagged in filter(None, (each.globalTags, tags.get(entity))):
                marked += [(column, tag.tag) for tag in tagged.tags]
            for termed in filter(None, (each.glossaryTerms, terms.get(entity))):
                marked += [(column, term.urn) for term in termed.terms]
        names = _labels(catalog, {label for _, label in marked})
        for column, label in marked:
            column.labels.add(names[label])


def _labels(catalog: Catalog, entities: Iterable[str]) -> dict[str, str]:
    names = read_names(catalog, set(entities))
    return {urn: name.text.removeprefix(urns.DBT_TAG_PREFIX) for urn, name in names.items()}
