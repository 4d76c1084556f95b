"""Taking in arrivals: dbt's failures are investigated, and the assertions concerned run.

It follows the cases as a command does, so it sits beside the client and not among the activities.
"""

import asyncio
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from temporalio import activity

from rootcase.activities.intake import new_data, opening
from rootcase.activities.learning import learn_from_run
from rootcase.activities.messages import Landed
from rootcase.activities.step import HEARTBEAT_SECONDS, Activities
from rootcase.cases.models.case import AssertionResult, Case, DbtOptions
from rootcase.cases.store.tables import arrivals
from rootcase.cases.store.tables.arrivals import DBT, DBT_CLOUD, Arrival
from rootcase.cases.wording import count, listed
from rootcase.connectors.dbt_cloud import fetch_run
from rootcase.errors import TransientError, UserError, WarehouseChanged, quotable
from rootcase.runtime.client import Responder
from rootcase.runtime.following import OnEvent
from rootcase.runtime.queues import task_queue
from rootcase.warehouse.dbt.activity import DbtFolder
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.results import TESTS, failing_checks, load_run

POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)


@dataclass
class Ingested:
    results: list[AssertionResult] = field(default_factory=list)
    cases: dict[str, Case] = field(default_factory=dict)
    problem: str | None = None
    """Why dbt's results could not be investigated."""
    unplaced: list[Arrival] = field(default_factory=list)
    """Operations that wait for the catalog to say which tables they are about."""


class _GiveWay(TransientError):
    """dbt has started, so that what is read now would be out of date, or the worker is stopping."""


async def take_in(
    responder: Responder,
    batch: list[Arrival],
    options: DbtOptions,
    on_event: OnEvent | None = None,
    check: Callable[[], None] = lambda: None,
) -> Ingested:
    """Safe to repeat. `check` is called before each use of the warehouse, and may raise to stop."""
    settings, store, done = responder.settings, responder.store, Ingested()
    project = await asyncio.to_thread(load_project, settings.project_dir, options)
    runs = [arrival for arrival in batch if arrival.subject == DBT]
    tables: set[str] = set().union(*(new_data.tables_of_run(project, run.nodes) for run in runs))
    written: list[Arrival] = []
    if (writes := [arrival for arrival in batch if arrival.subject != DBT]) and store.promotions():
        try:
            written = await asyncio.to_thread(new_data.written_nodes, settings, store, project, writes)
        except (UserError, TransientError) as error:
            logger.info("Operations are waiting for the catalog. %s", error)
            done.unplaced = writes
    tables |= new_data.with_views(project, {arrival.subject for arrival in written})

    async def respond(alarms: opening.Alarms) -> None:
        if alarms.cases or alarms.passing:
            check()
            done.cases |= {case.id: case for case in await responder.respond(alarms, on_event)}

    async def investigate() -> None:
        try:
            alarms, earlier = await asyncio.to_thread(new_data.news_of_run, settings, store, options)
        except UserError as error:
            check()  # Artifacts that dbt is rewriting are no mistake of the user's.
            done.problem = str(error)
            return
        done.cases |= {case.id: case for case in map(store.get, earlier)}
        await respond(alarms)

    tested, failed = await asyncio.to_thread(_outcome, project, runs, settings.include_warnings)
    if failed:
        await investigate()
    if urns := new_data.concerned(store, project, tables, options):
        done.results, alarms = await asyncio.to_thread(
            opening.from_assertions, settings, store, options, only=urns, on_progress=check
        )
        # A test that has just failed outweighs an assertion that passes.
        await respond(replace(alarms, passing=[id_ for id_ in alarms.passing if id_ not in done.cases]))
    if tested and not failed:
        # After the assertions, so that green tests do not resolve a case that those show to be still there.
        await investigate()
    arrivals.finish(store, {*batch, *written}.difference(done.unplaced))
    if tested and not done.problem:
        check()
        await asyncio.to_thread(learn_from_run, settings, store, options)
    return done


def _outcome(project: Project, runs: list[Arrival], warnings: bool) -> tuple[bool, bool]:
    """Whether dbt checked anything, and whether a check failed."""
    if not runs:
        return False, False
    tested = any(id_.startswith((*TESTS, "source.")) for run in runs for id_ in run.nodes)
    return tested, bool(failing_checks(project, load_run(project, require_tests=False), warnings))


class IngestActivities(Activities):
    _told = ""
    """The last problem that was logged, so that each retry does not log it again."""

    @activity.defn
    async def take_landings(self, _: None) -> Landed:
        stopped = threading.Event()
        work = asyncio.create_task(self._take(stopped))
        try:
            while not (await asyncio.wait([work], timeout=HEARTBEAT_SECONDS))[0]:
                activity.heartbeat()
                if activity.is_worker_shutdown():
                    # It may be waiting for investigations that this worker will no longer run.
                    raise _GiveWay("The worker is stopping.")
            work.result()
            self._told = ""
        except (_GiveWay, WarehouseChanged):
            pass
        except Exception as error:
            # No command is there to run again, so the arrivals wait.
            if (problem := quotable(error)) != self._told:
                logger.warning("New data is waiting to be checked. %s", problem)
            self._told = problem
        finally:
            stopped.set()
            work.cancel()
        return Landed(waiting=bool(arrivals.pending(self.store)))

    async def _take(self, stopped: threading.Event) -> None:
        if not arrivals.pending(self.store):
            return
        folder, quiet = DbtFolder(self.settings.project_dir, DbtOptions()), self.settings.ingest.quiet_seconds

        def check() -> None:
            if stopped.is_set() or folder.wrote_within(quiet):
                raise _GiveWay("dbt is running.")

        while folder.wrote_within(quiet):
            await asyncio.sleep(POLL_SECONDS)
        responder = Responder(
            activity.client(),
            self.settings,
            self.store,
            task_queue(self.settings, self.store),
            unattended=True,
        )
        pending = arrivals.pending(self.store)
        if batch := [arrival for arrival in pending if arrival.subject != DBT_CLOUD]:
            _log(await take_in(responder, batch, DbtOptions(), check=check))
        for arrival in (arrival for arrival in pending if arrival.subject == DBT_CLOUD):
            await self._take_cloud_run(responder, arrival)

    async def _take_cloud_run(self, responder: Responder, arrival: Arrival) -> None:
        """An outage leaves it waiting. A run that is of another project, or left nothing, is passed over."""
        try:
            folder = await asyncio.to_thread(fetch_run, self.settings, int(arrival.run))
            options = DbtOptions(target_path=str(folder))
            _log(await take_in(responder, DbtFolder(self.settings.project_dir, options).arrivals(), options))
        except UserError as error:
            logger.warning("The dbt Cloud run %s was not taken in. %s", arrival.run, error)
        arrivals.finish(self.store, [arrival])


def _log(done: Ingested) -> None:
    if done.problem:
        logger.warning("dbt's new results were not investigated. %s", done.problem)
    if errors := [result.error for result in done.results if result.error]:
        logger.warning("%s could not run on the new data. %s", count(len(errors), "assertion"), errors[0])
    if done.cases:
        logger.warning("The new data fails a check. See `rootcase show` for %s.", listed(list(done.cases)))
    logger.info("Ran %s on new data.", count(len(done.results), "assertion"))
