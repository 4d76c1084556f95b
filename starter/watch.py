"""Under `serve`, notices dbt's new results in the project."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rootcase.cases import landings
from rootcase.cases.case import DbtOptions
from rootcase.cases.errors import TransientError, UserError
from rootcase.cases.landings import DBT, Landing
from rootcase.warehouse.dbt.activity import DbtFolder
from rootcase.workflows.client import Responder

POLL_SECONDS = 0.5
"""Polled, since file events do not cross the mounts of containers and network drives."""
_WATCHED = Landing(DBT, "watched")

logger = logging.getLogger(__name__)


@asynccontextmanager
async def watching(responder: Responder) -> AsyncIterator[bool]:
    """Yields whether the project is watched."""
    settings, store = responder.settings, responder.store
    if not (settings.has_project and settings.ingest.watch):
        yield False
        return
    if not landings.is_done(store, _WATCHED):
        # What lies there at the first start is not new. What comes while `serve` is stopped will be.
        old: list[Landing] = []
        with suppress(UserError):
            old = await asyncio.to_thread(DbtFolder(settings.project_dir, DbtOptions()).landings)
        landings.finish(store, [*old, _WATCHED])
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
                    unannounced, told = bool(await asyncio.to_thread(landings.pending, store)), ""
                except TransientError:
                    seen = None
                    raise
            if unannounced:
                await responder.announce_landing()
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
    for landing in folder.landings():
        landings.add(responder.store, landing)
