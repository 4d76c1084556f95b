"""Asks the catalog which checks an event is about."""

import logging
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

from rootcase.activities.messages import CatalogEvent
from rootcase.cases.models.case import OPEN
from rootcase.cases.models.finding import Check
from rootcase.cases.store import Store
from rootcase.cases.store.tables import reported_results
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import Catalog, open_catalog, urns
from rootcase.errors import TransientError, UserError
from rootcase.warehouse.dbt.nodes import Project

PATIENCE = 2
"""How often a failure is put off while the catalog is down. Then its case is opened without the catalog."""
INDEX_PATIENCE = 12
"""How often a run that dbt may have skipped is sought in a catalog that answers. Then it is a failure."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Described:
    event: CatalogEvent
    failing: list[Check] = field(default_factory=list)
    passing: list[Check] = field(default_factory=list)


class Describer:
    """Serves one batch."""

    def __init__(self, settings: Settings, store: Store, project: Project | None) -> None:
        self._settings = settings
        self._store = store
        self._project = project
        self._down = False

    def describe(self, events: list[CatalogEvent]) -> tuple[list[Described], list[CatalogEvent]]:
        """The events with their checks, and those that must wait for the catalog."""
        described, deferred = [], []
        for event in events:
            if found := self._attempt(event):
                described.append(found)
            elif _may_be_skipped(event):
                # It waits out an outage however long, and still has its tries for the index afterwards.
                deferred.append(event if self._down else replace(event, tries=event.tries + 1))
            elif event.happened == "failed" and event.tries >= PATIENCE:
                described.append(self._without_catalog(event))
            else:
                deferred.append(replace(event, tries=event.tries + 1))
        return described, deferred

    def _attempt(self, event: CatalogEvent) -> Described | None:
        if event.kind == "assertion" and event.happened == "passed" and not self._needs_mapping:
            return _bare(event)
        if self._down:
            return None
        try:
            return self._ask(event)
        except (TransientError, UserError) as error:
            logger.warning("DataHub's events are waiting for the catalog. %s", error)
            self._down = True
            return None
        except Exception as error:  # One odd definition must not hold up every other event.
            logger.warning("The catalog could not describe %s: %s.", event.urn, type(error).__name__)
            return _bare(event)

    def _without_catalog(self, event: CatalogEvent) -> Described:
        from rootcase.connectors.datahub import facts

        if event.kind == "assertion" and self._project:
            env = self._settings.catalog.env
            if check := facts.describe_dbt_test(
                self._project, event.urn, event.assertee, env, _moment(event)
            ):
                return _described(event, check)
        return _bare(event)

    def _ask(self, event: CatalogEvent) -> Described | None:
        """None if the catalog does not show the run yet."""
        from rootcase.connectors.datahub import facts

        at = _moment(event)
        if _may_be_skipped(event):
            runs = facts.recent_runs(self._catalog, event.urn)
            skipped = {reported_results.run_key(run): skip for run, skip in runs.items()}
            if skipped.get(event.run):
                return Described(event)
            if event.run not in skipped and event.tries < INDEX_PATIENCE:
                return None
        if event.kind == "assertion":
            check = facts.describe_assertion(self._catalog, self._project, event.urn, event.assertee, at)
            return _described(event, check)
        if event.kind == "run":
            return _described(event, facts.describe_run(self._catalog, event.urn, at))
        known = [check for check in self._open_checks if check.kind == "schema" and check.urn == event.urn]
        since = min([at, *(check.at for check in known if check.at)])
        broken = facts.broken_consumers(self._catalog, event.urn, at)
        still = broken if since == at else broken + facts.broken_consumers(self._catalog, event.urn, since)
        ids = {check.id for check in still}
        return Described(event, broken, [check for check in known if check.id not in ids])

    @cached_property
    def _catalog(self) -> Catalog:
        return open_catalog(self._settings, self._store)

    @cached_property
    def _open_checks(self) -> list[Check]:
        return [check for case in self._store.list(OPEN) for check in case.checks]

    @cached_property
    def _needs_mapping(self) -> bool:
        """A passing assertion is known by its URN, unless it may be the test of a case from `investigate`."""
        return any(
            check.urn is None and reported_results.of(self._store, check.id) for check in self._open_checks
        )


def _may_be_skipped(event: CatalogEvent) -> bool:
    """An entity change event, which has no time of the run, calls a skipped dbt test a failure too."""
    if (event.kind, event.happened, event.ran_ms) != ("assertion", "failed", None):
        return False
    return event.assertee is None or urns.is_in_dbt(event.assertee)


def _bare(event: CatalogEvent) -> Described:
    if event.kind == "schema":
        return Described(event)
    check = Check(
        id=event.urn,
        kind="run" if event.kind == "run" else "assertion",
        name=f"{event.kind} {event.urn.rpartition(':')[2][:40]}",
        assets=[event.urn] if event.kind == "run" else [event.assertee] if event.assertee else [],
        at=_moment(event),
        urn=event.urn,
    )
    return _described(event, check)


def _described(event: CatalogEvent, check: Check) -> Described:
    return Described(event, [check]) if event.happened == "failed" else Described(event, [], [check])


def _moment(event: CatalogEvent) -> datetime:
    return datetime.fromtimestamp((event.ran_ms or event.logged_ms) / 1000, UTC)
