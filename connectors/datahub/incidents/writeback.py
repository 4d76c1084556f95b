"""Keeps a case's incident and its marks in the catalog. Every call can be repeated."""

import copy
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from datahub.metadata import schema_classes as models
from datahub.metadata.schema_classes import IncidentInfoClass as Incident

from rootcase.cases.models.case import OPEN, Case
from rootcase.cases.models.progress import Filing
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import create_once, upsert
from rootcase.connectors.datahub.context.gather import Reach, find_reach
from rootcase.connectors.datahub.incidents.aspect import incident_info, incident_link, incident_status
from rootcase.connectors.datahub.incidents.counts import recount
from rootcase.connectors.datahub.incidents.independence import attempt_all, on_each
from rootcase.connectors.datahub.incidents.marks import define_tags, renote, retag
from rootcase.connectors.datahub.presence import present, removed
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.connectors.guard.gate import Cleared
from rootcase.warehouse.dbt.nodes import Project

_EDITABLE = ("type", "title", "description", "priority", "assignees", "entities", "status")
_CARRY_INCIDENTS = ("dataset", "chart", "dashboard", "dataFlow", "dataJob")


@dataclass
class Ledger:
    """What Rootcase has written for a case, and the way to keep that across a crash."""

    filing: Filing = field(default_factory=Filing)
    save: Callable[[Filing], None] = lambda _: None
    landed: bool = False
    """Whether the incident itself is in the catalog, whatever becomes of its marks and counts."""


def file_incident(
    catalog: Catalog,
    project: Project | None,
    case: Cleared,
    run_url: str | None,
    ledger: Ledger | None = None,
    ui_url: str | None = None,
) -> str:
    """File the case's incident, or bring it and its marks up to date, and return its URN."""
    ledger = ledger or Ledger()
    filing = ledger.filing
    urn = filing.urn = filing.urn or case.incident_urn or _new_urn(project, case)
    with catalog.atomic():
        # The project may have changed by the time that a case closes. Its incident stays as it was.
        closing = case.status not in OPEN and bool(catalog.read([urn], Incident))
        reach = Reach({}, {}, []) if closing else find_reach(catalog, project, case)
        live = present(catalog, {*reach.origins, *reach.hops, *filing.counted})
        incident = _write_incident(catalog, project, case, ledger, reach, live, run_url, closing=closing)
        ledger.landed = True

        tags = dict.fromkeys(reach.hops, urns.AFFECTED_TAG) | dict.fromkeys(reach.origins, urns.ORIGIN_TAG)
        active = case.status in OPEN and incident.status.state == "ACTIVE"
        tags = {asset: tag for asset, tag in tags.items() if active and asset in live}
        # Saved first, so that a mark is found again whatever happens next, and however an index lags.
        filing.marked = sorted({*filing.marked, *tags})
        filing.counted = sorted({*filing.counted, *live.intersection(incident.entities)})
        ledger.save(filing)
        link = incident_link(urn, incident, ui_url)
        evidence = {each.model: each.evidence for each in case.threatened}
        title, counted = incident.title or "", sorted(live.intersection(filing.counted))
        attempt_all(
            lambda: define_tags(catalog, set(tags.values())),
            lambda: on_each(filing.marked, lambda some: retag(catalog, urn, some, tags)),
            lambda: on_each(
                filing.marked, lambda some: renote(catalog, urn, some, tags, title, link, evidence)
            ),
            lambda: on_each(counted, lambda some: recount(catalog, urn, some, ui_url)),
        )
        filing.marked = sorted(tags)
        ledger.save(filing)
    return urn


def _new_urn(project: Project | None, case: Case) -> str:
    return urns.incident_urn(project, case.id) if project else f"urn:li:incident:rootcase-{case.id}"


def _write_incident(
    catalog: Catalog,
    project: Project | None,
    case: Case,
    ledger: Ledger,
    reach: Reach,
    live: set[str],
    run_url: str | None,
    *,
    closing: bool,
) -> Incident:
    filing, urn = ledger.filing, ledger.filing.urn
    places = [] if closing else _places(catalog, case, reach, live)
    # Read last of all, to leave a person's edit the least time to fall between this and the write.
    filed = catalog.read([urn], Incident).get(urn)
    if filed is None:
        incident = incident_info(case, places or [_fallback(catalog, project)], reach, run_url)
        ours = list(_EDITABLE)
    else:
        incident = copy.deepcopy(filed)
        ours = [name for name in _EDITABLE if _digest(filed, name) in filing.written.get(name, ())]
        if filed.status.state == "ACTIVE":
            latest = incident_info(case, places, reach, run_url)
            # Without a place in the catalog there is no blast radius and no owner to go by.
            revisable = {"type", "title", "description"} if not places else set(_EDITABLE) - {"status"}
            for name in () if closing else revisable.intersection(ours):
                if _digest(latest, name) != _digest(filed, name):
                    setattr(incident, name, getattr(latest, name))
            if status := _next_status(case, filed, filing, ours="status" in ours):
                incident.status = status
                ours.append("status")

    if incident != filed:
        # Until the write is known to have landed, both the old value and the new one are Rootcase's.
        for name in ours:
            filing.written[name] = sorted({*filing.written.get(name, ()), _digest(incident, name)})
        ledger.save(filing)
        catalog.emit([upsert(urn, incident) if filed else create_once(urn, incident)])
    filing.written = {name: [_digest(incident, name)] for name in ours}
    filing.closed = filing.closed or incident.status.state == "RESOLVED"
    return incident


def _next_status(
    case: Case, filed: Incident, filing: Filing, *, ours: bool
) -> models.IncidentStatusClass | None:
    """A person's stage stands until the case closes, their message for good, and so does a reopening."""
    status = incident_status(case)
    if ours:
        return status if status.stage != filed.status.stage and status.stage != "TRIAGE" else None
    if case.status in OPEN or filing.closed:
        return None
    status.message = filed.status.message or status.message
    return status


def _digest(incident: Incident, name: str) -> str:
    """Of what a person can change. DataHub's form stamps everything anew when it saves."""
    value = getattr(incident, name)
    if name == "assignees":
        value = sorted(assignee.actor for assignee in value or [])
    elif name == "entities":
        value = sorted(value)
    elif name == "status":
        value = [value.state, value.stage, value.message]
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _places(catalog: Catalog, case: Case, reach: Reach, live: set[str]) -> list[str]:
    """The origins, or else the nearest asset below them, or else what DataHub reported the failure on."""

    def fit(assets: list[str]) -> list[str]:
        return [asset for asset in assets if urns.entity_type(asset) in _CARRY_INCIDENTS]

    if found := fit([a for a in reach.origins if a in live]) or fit([a for a in reach.hops if a in live])[:1]:
        return found
    reported = fit([a for check in case.checks if check.at for a in check.assets if a.startswith("urn:li:")])
    return sorted(set(reported) - removed(catalog, reported))


def _fallback(catalog: Catalog, project: Project | None) -> str:
    """An incident must be on something, even when the catalog has none of its assets."""
    urn = (
        urns.project_urn(project, catalog.env)
        if project
        else f"urn:li:dataFlow:(rootcase,cases,{catalog.env})"
    )
    catalog.emit([create_once(urn, models.DataFlowInfoClass(name=project.name if project else "Rootcase"))])
    return urn
