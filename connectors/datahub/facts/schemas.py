"""The columns that a dataset has lost, from the versions of its schema."""

from dataclasses import dataclass, replace
from datetime import datetime
from difflib import SequenceMatcher
from itertools import pairwise

from datahub.metadata import schema_classes as models

from rootcase.cases.models.catalog_facts import LostColumn
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.facts.series import moment
from rootcase.connectors.datahub.graph.walk import Graph

MAX_VERSIONS = 20
ALIKE = 0.6


@dataclass(frozen=True)
class Version:
    written: datetime
    modified_ms: int
    columns: dict[str, models.SchemaFieldClass]


def versions(graph: Graph, urn: str) -> list[Version]:
    """Oldest first. A schema with no fields is an ingestion that saw nothing, not a table without columns."""
    return [
        Version(
            moment(at_ms),
            schema.lastModified.time if schema.lastModified else 0,
            {urns.column_name(field.fieldPath): field for field in schema.fields},
        )
        for at_ms, schema in reversed(graph.catalog.history(urn, models.SchemaMetadataClass, MAX_VERSIONS))
        if schema.fields
    ]


def lost_columns(graph: Graph, urn: str, known: list[Version]) -> list[LostColumn]:
    """Each column's last disappearance. A change of case or of path format loses nothing."""
    lost: dict[str, LostColumn] = {}
    for before, after in pairwise(known):
        exact = after.modified_ms > before.modified_ms and moment(after.modified_ms) <= after.written
        at = moment(after.modified_ms) if exact else after.written
        for name in (after.columns.keys() - before.columns.keys()) & lost.keys():
            lost[name] = replace(lost[name], restored_at=at)
        for name in sorted(before.columns.keys() - after.columns.keys()):
            column = urns.plain_path(before.columns[name].fieldPath).strip('"`')
            lost[name] = LostColumn(graph.asset(urn), urn, column, at, exact, _successor(name, before, after))
    return list(lost.values())


def readers(graph: Graph, lost: LostColumn) -> list[tuple[str, str]]:
    """The columns whose lineage points straight at it."""
    return list(graph.walk_columns([(lost.urn, lost.column)], "downstream", 1))


def _successor(name: str, before: Version, after: Version) -> str | None:
    """The new column of the same type that took this one's place, or most of its name."""
    position, places = list(before.columns).index(name), list(after.columns)
    new = {
        other: field
        for other, field in after.columns.items()
        if other not in before.columns and field.nativeDataType == before.columns[name].nativeDataType
    }
    likeness = {other: SequenceMatcher(None, name, other).ratio() for other in new}
    fitting = [other for other in new if places.index(other) == position or likeness[other] >= ALIKE]
    return urns.plain_path(new[max(fitting, key=likeness.__getitem__)].fieldPath) if fitting else None
