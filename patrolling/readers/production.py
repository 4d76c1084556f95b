"""Which models are in production. docs/patrol.md states the rule."""

import re
from collections.abc import Collection, Iterable

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub.graph.names import read_names
from rootcase.connectors.datahub.presence import removed
from rootcase.connectors.datahub.protocol import Catalog

_LIVE = {"production", "prod", "champion", "live"}
_IDLE = {"staging", "archived", "challenger", "candidate", "dev", "development", "experimental"}
_IDLE |= {"retired", "deprecated", "test", "nonprod", "preprod"}
_STAGE_KEYS = {"stage", "current_stage", "model_stage", "lifecycle", "lifecycle_stage", "status"}
_STAGE_KEYS |= {"env", "environment"}
_PREFIX = re.compile(rf"^(mlflow|{'|'.join(sorted(_STAGE_KEYS))})[-_:=. ]+")
_NOT_SERVING = ("OUT_OF_SERVICE", "CREATING", "DELETING", "FAILED")


def in_production(catalog: Catalog, every: Collection[str]) -> list[str]:
    described = catalog.read(every, models.MLModelPropertiesClass)
    versions = catalog.read(every, models.VersionPropertiesClass)
    deprecated = {urn for urn, it in catalog.read(every, models.DeprecationClass).items() if it.deprecated}
    stages = _stages(catalog, every)
    deployments = {urn: set(it.deployments or ()) for urn, it in described.items()}
    serving = _serving(catalog, set().union(*deployments.values()))

    def families(urn: str) -> set[str]:
        groups = described[urn].groups if urn in described else None
        return {*(groups or ()), *([versions[urn].versionSet] if urn in versions else ())}

    marked = {
        urn
        for urn in every
        if serving & deployments.get(urn, set()) or (stages[urn] & _LIVE and urn not in deprecated)
    }
    settled = set().union(*map(families, marked))
    # MLflow gives every version the stage `none`, which means something only beside another stage.
    staged = set().union(*(families(urn) for urn in every if "staging" in stages[urn]))
    # A server works out `isLatest`. An ingestion's file has only the order.
    latest = {it.versionSet: urn for urn, it in sorted(versions.items(), key=lambda pair: pair[1].sortId)}
    latest |= {it.versionSet: urn for urn, it in versions.items() if it.isLatest}
    # PROD is every ingestion's default, so it counts only where nothing else says which version is live.
    unmarked = {
        urn
        for urn in every
        if _is_production_env(urn, catalog)
        and not (urn in deprecated or stages[urn] & _IDLE or deployments.get(urn) or families(urn) & settled)
        and not ("none" in stages[urn] and families(urn) & staged)
        and (urn not in versions or latest[versions[urn].versionSet] == urn)
    }
    return sorted(marked | unmarked)


def _is_production_env(urn: str, catalog: Catalog) -> bool:
    return urn.endswith((",PROD)", ",PRD)", f",{catalog.env})"))


def _serving(catalog: Catalog, deployments: set[str]) -> set[str]:
    """Vertex AI gives its endpoints no status, so only a status that says otherwise rules one out."""
    states = catalog.read(deployments, models.MLModelDeploymentPropertiesClass)
    stopped = {urn for urn, it in states.items() if it.status in _NOT_SERVING}
    stopped |= removed(catalog, deployments)
    return {urn for urn in deployments - stopped if _is_production_env(urn, catalog)}


def _stages(catalog: Catalog, every: Collection[str]) -> dict[str, set[str]]:
    """Every word that may be a model's stage: tags, aliases, and properties with a stage's key."""
    said: dict[str, list[str]] = {urn: [] for urn in every}
    tagged = catalog.read(every, models.GlobalTagsClass)
    names = read_names(catalog, {each.tag for it in tagged.values() for each in it.tags})
    for urn, tags in tagged.items():
        said[urn] += (names[each.tag].text for each in tags.tags)
    for urn, version in catalog.read(every, models.VersionPropertiesClass).items():
        said[urn] += (alias.versionTag or "" for alias in version.aliases)
    for urn, it in catalog.read(every, models.MLModelPropertiesClass).items():
        said[urn] += it.tags or ()
        said[urn] += (value for key, value in it.customProperties.items() if key.lower() in _STAGE_KEYS)
    for urn, structured in catalog.read(every, models.StructuredPropertiesClass).items():
        for each in structured.properties:
            if re.split(r"[.:]", each.propertyUrn)[-1].lower() in _STAGE_KEYS:
                said[urn] += map(str, each.values)
    return {urn: _words(texts) for urn, texts in said.items()}


def _words(texts: Iterable[str]) -> set[str]:
    return {_PREFIX.sub("", text.strip(' "@').lower()) for text in texts}
