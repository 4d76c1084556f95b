"""Sends the outbox to the catalog. A write that fails stays there, and holds up nothing else."""

import logging
import time
from concurrent.futures import wait

from datahub.metadata.schema_classes import StatusClass

from rootcase.activities import threads
from rootcase.activities.delivery import notifiers
from rootcase.activities.privacy.guardrail import clear_for_catalog
from rootcase.activities.step import Activities, charge, note
from rootcase.cases.models.audit import record
from rootcase.cases.models.case import Case, Cost
from rootcase.cases.models.progress import Filing
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.store import Store
from rootcase.cases.store.tables import outbox
from rootcase.cases.store.tables.outbox import Write
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import Catalog, open_catalog
from rootcase.connectors.datahub.incidents import assertions, metadata_gaps
from rootcase.connectors.datahub.incidents.writeback import Ledger, file_incident
from rootcase.connectors.datahub.postmortems.documents import file_postmortem
from rootcase.connectors.datahub.urns import ACTOR
from rootcase.connectors.guard.gate import Cleared
from rootcase.errors import TransientError, UserError, quotable
from rootcase.warehouse.dbt.nodes import Project

DOWN_WAIT_SECONDS = 5.0
"""How long to wait for a server that failed the last time."""

logger = logging.getLogger(__name__)


def deliver(settings: Settings, store: Store) -> None:
    """The first try, by whoever made a write due. It waits for a server no longer than its deadline."""
    owed = outbox.entries(store)
    if not owed:
        return
    if not settings.catalog.url:
        send_all(settings, store)
        return
    seconds = settings.catalog.wait_seconds
    if any(entry.error for entry in owed):
        seconds = min(seconds, DOWN_WAIT_SECONDS)
    deadline = time.monotonic() + seconds

    def send() -> None:
        try:
            send_all(settings, store)
        finally:
            store.sending.release()

    # A sender outlives the wait, so behind a slow server each step would otherwise leave one more.
    started = store.sending.acquire(timeout=seconds)
    if not started or wait([threads.start(send)], max(0.0, deadline - time.monotonic())).not_done:
        for entry in (entry for entry in outbox.entries(store) if entry.error is None):
            outbox.settle(store, entry, f"DataHub did not answer within {seconds:g} s.")


def send_all(settings: Settings, store: Store) -> None:
    """Try each write once. Senders take turns, so that an older state never lands on a newer one."""
    with store.turn("write-back") as confirm:
        owed = outbox.entries(store)
        catalog = None
        for position, entry in enumerate(owed):
            confirm()
            try:
                catalog = catalog or open_catalog(settings, store)
                _send(settings, store, catalog, entry.write)
            except TransientError as error:
                outbox.settle(store, entry, str(error))
                rest = owed[position + 1 :]
                if rest and (error.retry_after or not _is_up(settings, store)):
                    for waiting in rest:
                        outbox.settle(store, waiting, str(error))
                    return
            except Exception as error:
                if (reason := quotable(error)) != entry.error:
                    logger.warning("Write-back of %s is pending: %s", entry.write.subject, reason)
                outbox.settle(store, entry, reason)
            else:
                outbox.settle(store, entry)


def _is_up(settings: Settings, store: Store) -> bool:
    """A 500 or a time-out may be one write's own. It is an outage only if a plain read fails too."""
    try:
        open_catalog(settings, store).read([ACTOR], StatusClass)
    except (TransientError, UserError):
        return False
    return True


def _send(settings: Settings, store: Store, catalog: Catalog, write: Write) -> None:
    if write.kind == "incident":
        if store.progress(write.subject):
            _file(settings, store, catalog, write.subject)
        return
    if write.kind == "proposal":
        _apply(settings, store, catalog, write.subject, write.run_id)
        return
    promotion = next(each for each in store.promotions(active_only=False) if each.urn == write.subject)
    if write.result:
        assertions.report(catalog, promotion, write.result, write.run_id, write.at)
    elif promotion.retired_at:
        assertions.retire(catalog, promotion.urn)
    else:
        project = _project(settings, store, store.get(promotion.case_id))
        assertions.register(catalog, project, promotion.invariant, promotion.case_id, promotion.urn)


def _apply(settings: Settings, store: Store, catalog: Catalog, case_id: str, proposal_id: str) -> None:
    def find(case: Case) -> Proposal:
        return next(proposal for proposal in case.proposals if proposal.id == proposal_id)

    metadata_gaps.apply(catalog, find(store.load(case_id)[0]))
    with store.edit(case_id) as (case, _):
        if (proposal := find(case)).status != "applied":
            proposal.status, proposal.outcome = "applied", "Written to the catalog."
            record(case, f"apply {proposal.id}", "done", detail=proposal.outcome)
            notifiers.announce(settings, store, case)


def _project(settings: Settings, store: Store, case: Case) -> Project | None:
    return Activities(settings, store).project(case)


def _file(settings: Settings, store: Store, catalog: Catalog, case_id: str) -> None:
    def save(filing: Filing) -> None:
        with store.edit(case_id) as (_, latest):
            latest.filing = filing

    case, progress = store.load(case_id)
    ledger = Ledger(progress.filing, save)
    project = _project(settings, store, case)
    cleared = clear_for_catalog(settings, store, catalog, project, case)
    if progress.settled and len(cleared.refusals) > len(case.refusals):
        with store.edit(case_id) as (latest, _):
            notifiers.announce(settings, store, latest)
    try:
        file_incident(catalog, project, cleared, progress.run_url, ledger, settings.catalog.ui_url)
    finally:
        # A tag or a count that the server refuses keeps the write pending, and holds up no post-mortem.
        if ledger.landed:
            _follow_up(settings, store, catalog, project, cleared, ledger.filing.urn)


def _follow_up(
    settings: Settings, store: Store, catalog: Catalog, project: Project | None, cleared: Cleared, urn: str
) -> None:
    if cleared.incident_urn is None:
        with store.edit(cleared.id) as (case, _):
            case.incident_urn = urn
            note(case, "write-back", "Filed the incident in the catalog.")
            record(case, "file in the catalog", "done", detail=urn)
    # After the incident is on record, so that a server which refuses documents holds up only them.
    cleared.incident_urn = urn
    key = settings.memory.key.get_secret_value() if settings.memory.key else None
    document = file_postmortem(catalog, project, cleared, key)
    with store.edit(cleared.id) as (case, _):
        case.postmortem_urn = document
        charge(case, Cost(write_backs=1), stage="write-back")
