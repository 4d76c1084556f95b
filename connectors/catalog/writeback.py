"""Keeps a case's incident and tags in the catalog. Every call can be repeated."""

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal

from rootcase.cases.case import OPEN, Case
from rootcase.connectors.catalog import urns
from rootcase.connectors.catalog.context import find_reach
from rootcase.connectors.catalog.incident import incident_info, linked_run
from rootcase.connectors.catalog.proposals import TAGS, attribution, create_once, set_entries, upsert
from rootcase.connectors.catalog.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project

_TAG_MEANINGS = {
    urns.ORIGIN_TAG: "An open Rootcase incident is filed on this asset.",
    urns.AFFECTED_TAG: "This asset is downstream of an open Rootcase incident.",
}
_STAGE_ORDER = (None, "TRIAGE", "INVESTIGATION", "WORK_IN_PROGRESS", "FIXED", "NO_ACTION_REQUIRED")


def file_incident(catalog: Catalog, project: Project, case: Case, run_url: str | None) -> str:
    """File the case's incident, or bring it up to date, and return its URN."""
    urn = case.incident_urn or urns.incident_urn(project, case.id)
    reach = find_reach(catalog, project, case)
    tags = dict.fromkeys(reach.hops, urns.AFFECTED_TAG) | dict.fromkeys(reach.origins, urns.ORIGIN_TAG)
    with catalog.atomic():
        filed = catalog.read([urn], models.IncidentInfoClass).get(urn)
        closed = filed is not None and filed.status.state == "RESOLVED"
        proposals = []
        if filed is None:
            proposals.append(create_once(urn, incident_info(project, catalog.env, case, reach, run_url)))
        elif not closed:
            latest = incident_info(project, catalog.env, case, reach, run_url or linked_run(filed))
            if case.status not in OPEN or not reach.origins:
                # The project may have changed since. The incident stays on what was at fault.
                latest.entities = filed.entities
            if (revised := _revise(filed, latest)) != filed:
                proposals.append(upsert(urn, revised))
        proposals += _retag(catalog, urn, tags, keep=case.status in OPEN and not closed)
        catalog.emit(proposals)
    return urn


def update_incident(catalog: Catalog, project: Project, case: Case) -> None:
    """Follow the case's status. It files the incident too, so the two calls may come in any order."""
    file_incident(catalog, project, case, None)


def _revise(filed: models.IncidentInfoClass, latest: models.IncidentInfoClass) -> models.IncidentInfoClass:
    """The latest findings, without undoing what a person, or a later state of the case, has set."""
    if latest.status.state == "ACTIVE" and _progress(latest.status) <= _progress(filed.status):
        latest.status = filed.status
    assigned = {
        assignee.actor: assignee for assignee in [*(latest.assignees or []), *(filed.assignees or [])]
    }
    latest.assignees = list(assigned.values())
    latest.priority = min(p for p in (filed.priority, latest.priority) if p is not None)
    latest.created, latest.startedAt = filed.created, filed.startedAt
    return latest


def _progress(status: models.IncidentStatusClass) -> int:
    return _STAGE_ORDER.index(status.stage)


def _retag(catalog: Catalog, incident: str, tags: dict[str, str], *, keep: bool) -> list[Proposal]:
    """Leave the incident with these tags, by asset, or with none. Its URN is each tag's source."""
    # The edges find what an earlier blast radius covered; `tags` covers an index that lags.
    tagged = {edge.source for edge in catalog.edges(_TAG_MEANINGS, ["TaggedWith"], "incoming")}
    assets = sorted(tagged | tags.keys())
    current = catalog.read(assets, models.GlobalTagsClass)
    by = attribution(incident)
    patches = []
    for asset in assets:
        wanted = [models.TagAssociationClass(tags[asset], attribution=by)] if keep and asset in tags else []
        patches += set_entries(asset, TAGS, current.get(asset), incident, wanted)
    definitions = [
        create_once(tag, models.TagPropertiesClass(name=urns.name_of(tag), description=meaning))
        for tag, meaning in _TAG_MEANINGS.items()
    ]
    return definitions + patches if keep and patches else patches
