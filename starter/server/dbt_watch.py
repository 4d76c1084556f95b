"""Under `serve`, notices dbt's new results in the project."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store.tables import arrivals
from rootcase.cases.store.tables.arrivals import DBT, Arrival
from rootcase.errors import TransientError, UserError
from rootcase.runtime.client import Responder
from rootcase.warehouse.dbt.activity import DbtFolder

POLL_SECONDS = 0.5
"""Polled, since file events do not cross the mounts of containers and network drives."""
_WATCHED = Arrival(DBT, "watched")

logger = logging.getLogger(__name__)


@asynccontextmanager
async def watching(responder: Responder) -> AsyncIterator[bool]:
    """Yields whether the project is watched."""
    settings, store = responder.settings, responder.store
    if not (settings.has_project and settings.ingest.watch):
        yield False
        return
    if not arrivals.is_done(store, _WATCHED):
        # What lies there at the first start is not new. What comes while `serve` is stopped will be.
        old: list[Arrival] = []
        with suppress(UserError):
            old = await asyncio.to_thread(DbtFolder(settings.project_dir, DbtOptions()).arrivals)
        arrivals.finish(store, [*old, _WATCHED])
    task = asyncio.create_task(_watch(responder))
    try:
        yield True
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def _watch(responder: Responder) -> None:
    settings, store = responder.settings, responder.store
    folder: DbtFolder | None = None
    seen: object = None
    told, unannounced = "", False
    while True:
        try:
            folder = folder or DbtFolder(settings.project_dir, DbtOptions())
            if (stamp := folder.stamp()) != seen:
                seen = stamp  # A half-written file is read again when it changes, not at every look.
                try:
                    await asyncio.to_thread(_note, responder, folder)
                    unannounced, told = bool(await asyncio.to_thread(arrivals.pending, store)), ""
                except TransientError:
                    seen = None
                    raise
            if unannounced:
                await responder.announce_arrival()
                unannounced = False
        except (UserError, TransientError, OSError) as error:
            if str(error) != told:
                half_written = folder and folder.wrote_within(settings.ingest.quiet_seconds)
                logger.log(
                    logging.INFO if half_written else logging.WARNING, "The watch is waiting. %s", error
                )
            told = str(error)
        await asyncio.sleep(POLL_SECONDS)


def _note(responder: Responder, folder: DbtFolder) -> None:
    for arrival in folder.arrivals():
        arrivals.add(responder.store, arrival)
