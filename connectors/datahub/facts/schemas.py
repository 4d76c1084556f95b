"""The columns that a dataset has lost or retyped, from the versions of its schema."""

import re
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
_WHOLE = re.compile(r"u?(tiny|small|medium|big|huge)?int(eger|\d*)\b|long$|.*,\s*0\)$", re.IGNORECASE)
_FRACTION = re.compile(r"float|double|real|.*,\s*[1-9]\d*\)$", re.IGNORECASE)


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
        at, exact = _changed_at(before, after)
        for name in (after.columns.keys() - before.columns.keys()) & lost.keys():
            lost[name] = replace(lost[name], restored_at=at)
        for name in sorted(before.columns.keys() - after.columns.keys()):
            column = _spelled(before.columns[name])
            lost[name] = LostColumn(graph.asset(urn), urn, column, at, exact, _successor(name, before, after))
    return list(lost.values())


def retyped_columns(graph: Graph, urn: str, known: list[Version]) -> list[LostColumn]:
    """Each column's last change to another kind of value. Going back to the kind before restores it."""
    changes: dict[str, LostColumn] = {}
    original: dict[str, models.SchemaFieldClass] = {}
    typed: dict[str, models.SchemaFieldClass] = {}
    for before, after in pairwise(known):
        at, exact = _changed_at(before, after)
        typed |= {name: field for name, field in before.columns.items() if _kind(field)}
        for name in sorted(after.columns.keys() & typed.keys()):
            old, new = typed[name], after.columns[name]
            if not _kind(new) or not _differ(old, new):
                continue
            if name in original and not _differ(original.pop(name), new):
                changes[name] = replace(changes[name], restored_at=at)
            else:
                original[name], types = old, (old.nativeDataType, new.nativeDataType)
                changes[name] = LostColumn(graph.asset(urn), urn, _spelled(old), at, exact, retyped=types)
    return list(changes.values())


def readers(graph: Graph, lost: LostColumn) -> list[tuple[str, str]]:
    """The columns whose lineage points straight at it."""
    return list(graph.walk_columns([(lost.urn, lost.column)], "downstream", 1))


def _changed_at(before: Version, after: Version) -> tuple[datetime, bool]:
    """When, and whether that is the source's own date and not just the catalog's."""
    exact = after.modified_ms > before.modified_ms and moment(after.modified_ms) <= after.written
    return moment(after.modified_ms) if exact else after.written, exact


def _spelled(field: models.SchemaFieldClass) -> str:
    return urns.plain_path(field.fieldPath).strip('"`')


def _kind(field: models.SchemaFieldClass) -> type | None:
    """DataHub's class of the type. Ingestion gives NullType to one that it does not know."""
    return None if isinstance(field.type.type, models.NullTypeClass) else type(field.type.type)


def _differ(old: models.SchemaFieldClass, new: models.SchemaFieldClass) -> bool:
    """Another length or spelling is no change, since sources write one type in many ways."""
    one, other = old.nativeDataType, new.nativeDataType
    if _kind(old) is _kind(new) is models.NumberTypeClass:
        return any(_WHOLE.match(a) and _FRACTION.match(b) for a, b in ((one, other), (other, one)))
    return _kind(old) is not _kind(new) and one.lower() != other.lower()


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
