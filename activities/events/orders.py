"""What the cases' workflows must be told. It is read from the store, so a retry tells them again."""

from collections.abc import Iterator
from typing import Literal

from rootcase.activities.events.cases import results_of
from rootcase.activities.messages import Brief, CatalogEvent, Order
from rootcase.activities.step import note
from rootcase.cases.models.case import OPEN, Case, Verdict
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.cases.store.tables import reported_results
from rootcase.cases.wording import RESOLVED_BY_HAND

MAX_ORDERS = 100
"""At a time, to keep the payload small."""

_DECISIONS: dict[str, tuple[Literal["acknowledge", "dismiss"], str]] = {
    "acknowledged": ("acknowledge", "Set to Work in progress in DataHub."),
    "fixed": ("acknowledge", "Set to Fixed in DataHub."),
    "dismissed": ("dismiss", "Set to No action required in DataHub."),
}


def verdict_orders(store: Store, events: list[CatalogEvent]) -> Iterator[Order]:
    # A person can see an incident, and rule on it, before its write-back is known to have landed.
    by_incident = {
        case.incident_urn or store.load(case.id)[1].filing.urn: case.id
        for case in (store.list(OPEN) if events else ())
    }
    for event in sorted(events, key=lambda event: event.logged_ms):
        if event.urn not in by_incident:
            continue
        by = event.by.split(":", 3)[3] if event.by else "unknown"
        with store.edit(by_incident[event.urn]) as (case, progress):
            if event.happened in ("fixed", "resolved") or (event.happened == "dismissed" and case.verdict):
                note(case, "verdict", f"{by} {RESOLVED_BY_HAND}")
        brief = Brief.of(case, progress)
        if case.verdict is None and event.happened in _DECISIONS:
            decision, reason = _DECISIONS[event.happened]
            verdict = Verdict(decision=decision, by=by, reason=reason, request_id=f"datahub-{event.run}")
            yield Order(brief, progress.traceparent, "verdict", verdict)
        # The first verdict stands, but a case is not kept open once a person has closed its incident.
        if event.happened != "acknowledged":
            yield Order(brief, progress.traceparent, "resolve")


def follow_up(store: Store) -> tuple[list[Order], bool]:
    """Orders that file the reported cases and resolve those that pass, and whether to look again."""
    orders = []
    unfinished = False
    for case, progress in (store.load(case.id) for case in reversed(store.list(OPEN))):
        passes = _passes(store, case, progress)
        brief = Brief.of(case, progress)
        if progress.settled and passes:
            orders.append(Order(brief, progress.traceparent, "resolve"))
        elif not progress.settled and (passes or brief.reported):
            # It is not resolved before it is filed, since its checks may yet join another case.
            orders.append(Order(brief, progress.traceparent, "refresh" if progress.revision else None))
            unfinished = True
    return orders[:MAX_ORDERS], unfinished or len(orders) > MAX_ORDERS


def _passes(store: Store, case: Case, progress: Progress) -> bool:
    """Whether each check's newest result is a pass. Promoted assertions are `validate`'s to run."""
    own = [check for check in case.checks if check.kind != "assertion" or check.at]
    failed_at = progress.assertion_failed_at if len(own) < len(case.checks) else None
    after_ms = failed_at.timestamp() * 1000 if failed_at else 0
    newest = (reported_results.latest(results_of(store, check)) for check in own)
    return bool(own) and all(it is not None and not it.failed and it.at_ms > after_ms for it in newest)
