"""The columns that models read, where those come from, and the versions of their tables' schemas."""

import re
from collections.abc import Iterable, Iterator, Mapping

from datahub.metadata import schema_classes as models

from rootcase.cases.models.alarm import Unchecked
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.facts.schemas import versions
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.patrolling.facts import Column, Estate, Model, Need, Schema, Typed, schema_at

_FAMILIES = (
    (r".*\]$|array|list", "array"),
    (r"bool", "boolean"),
    (r"u?(tiny|small|medium|big|huge)?int(eger|\d*)\b|long\b|short\b|(big)?serial", "integer"),
    (r"(number|numeric|decimal)\(\d+(, ?0)?\)", "integer"),
    (r"(number|numeric|decimal)\(|double|float|real", "fraction"),
    (r"(big)?(number|numeric|decimal)", "number"),
    (r"n?(var)?char|text|string|uuid|enum", "text"),
    (r"timestamp|datetime", "time"),
    (r"date", "date"),
)
_CLASS_FAMILIES = {"String": "text", "Enum": "text", "Null": "", "Union": ""}
_FEATURE_FAMILIES = {"CONTINUOUS": "number", "COUNT": "number", "INTERVAL": "number", "TEXT": "text"}
_STORES = tuple(f"urn:li:mlFeatureTable:(urn:li:dataPlatform:{name}," for name in ("feast", "sagemaker"))

Named = Mapping[str, set[tuple[str, str]]]


def add_columns(graph: Graph, estate: Estate, named: Named, members: Mapping[str, list[str]]) -> None:
    def load(assets: Iterable[str]) -> None:
        for asset in set(assets) - estate.schemas.keys():
            known = (_schemas(graph, urn) for urn in members.get(asset, ()))
            estate.schemas[asset] = [each for each in known if each]

    declared = _declared(graph, {feature for model in estate.models.values() for feature in model.features})
    load(table for logged in estate.logged for table in estate.tables_above(logged))
    for model in estate.models.values():
        load(asset for via in estate.parents[model.urn] for asset in estate.tables_read_by(via))
        model.needs = list(dict.fromkeys(_needs(estate, model, named, declared)))

    walk, seen = graph.column_walk("upstream"), set[Column]()
    start = {need.column for model in estate.models.values() for need in model.needs}
    spelled = {
        (asset, path)
        for found in named.values()
        for asset, path in found
        if (asset, urns.column_name(path)) in start
    }
    while start:
        new = start.union(*walk.levels(start | spelled)) - seen
        seen |= new
        load(asset for asset, _ in new)
        estate.inputs |= {column: walk.steps.get(column, set()) for column in new}
        ended = [column for column in new if not estate.inputs[column]]
        load(parent for asset, _ in ended for parent in estate.tables_above(asset))
        traced = {asset for asset, _ in walk.steps}
        for asset, name in ended:
            # A table with column lineage made this column from nothing, unless it lost both together.
            if asset not in traced or not all(each[-1].has(name) for each in estate.schemas[asset]):
                alike = {
                    (parent, name) for parent in estate.tables_above(asset) if estate.ever_had((parent, name))
                }
                estate.inputs[asset, name] = alike
                estate.guessed.add((asset, name))
        start, spelled = {each for column in ended for each in estate.inputs[column]} - seen, set()


def _declared(graph: Graph, features: set[str]) -> dict[str, Typed]:
    """Feast and SageMaker call every integer ORDINAL. From anyone else it may be a ranked word."""
    holders = graph.catalog.edges(features, ["Contains"], "incoming")
    stored = {edge.target for edge in holders if edge.source.startswith(_STORES)}
    found = {}
    for urn, it in graph.catalog.read(features, models.MLFeaturePropertiesClass).items():
        kind = str(it.dataType)
        if family := "number" if kind == "ORDINAL" and urn in stored else _FEATURE_FAMILIES.get(kind):
            found[urn] = Typed("", kind, family)
    return found


def _needs(estate: Estate, model: Model, named: Named, declared: Mapping[str, Typed]) -> Iterator[Need]:
    for via in estate.parents[model.urn]:
        tables = estate.tables_read_by(via)
        if named.get(via):
            for asset, path in sorted(named[via]):
                yield Need(via, (asset, urns.column_name(path)), "lineage")
        elif via in model.features:
            name = urns.column_name(estate.name(via))
            holders = [asset for asset in tables if estate.ever_had((asset, name))]
            yield from (Need(via, (asset, name), "name", declared.get(via)) for asset in holders or tables)
            if not tables:
                reason = f"The feature {estate.name(via)} of {model.name} has no source in the catalog."
                estate.unchecked.append(Unchecked(detector="schema_drift", model=model.urn, reason=reason))
        elif not model.features:
            for asset in tables:
                yield from _trained_on(estate, model, via, asset)


def _trained_on(estate: Estate, model: Model, via: str, asset: str) -> Iterator[Need]:
    """What MLflow logged stands for the table that it was read from."""
    if asset not in estate.logged:
        for known in estate.schemas[asset]:
            columns = schema_at(known, model.trained_at).columns
            yield from (Need(via, (asset, name), "table") for name in columns)
        return
    sources = [table for table in estate.tables_above(asset) if table not in estate.logged]
    for known in estate.schemas[asset]:
        for name, typed in known[-1].columns.items():
            holders = [table for table in sources if estate.ever_had((table, name))]
            yield from (Need(via, (table, name), "table", typed) for table in holders or sources)
    for table in () if estate.schemas[asset] else sources:
        yield from _trained_on(estate, model, via, table)


def _schemas(graph: Graph, urn: str) -> list[Schema]:
    return [
        Schema(version.written, {name: _typed(field) for name, field in version.columns.items()})
        for version in versions(graph, urn)
    ]


def _typed(field: models.SchemaFieldClass) -> Typed:
    native = field.nativeDataType.strip()
    family = next((family for pattern, family in _FAMILIES if re.match(pattern, native, re.IGNORECASE)), None)
    if family is None:
        kind = type(field.type.type).__name__.removesuffix("TypeClass")
        family = _CLASS_FAMILIES.get(kind, kind.lower())
    return Typed(urns.plain_path(field.fieldPath).strip('"`'), native or family, family)
