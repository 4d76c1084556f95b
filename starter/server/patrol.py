"""The patrol under `rootcase serve`: its Schedule follows `[patrol]` for as long as the server runs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from temporalio.service import RPCError

from rootcase.config.files import in_any_case
from rootcase.config.settings import FILE_NAME, Settings, load_settings
from rootcase.errors import TransientError, UserError
from rootcase.runtime.client import Responder
from rootcase.starter.server import patrol_schedule

POLL_SECONDS = 1.0
RETRY_SECONDS = 30.0
REMOVE_SECONDS = 3.0

logger = logging.getLogger(__name__)


def describe(settings: Settings) -> str:
    minutes = settings.patrol.every_minutes
    return f"every {minutes:g} min" if minutes else "off: set patrol.every_minutes"


@asynccontextmanager
async def patrolling(responder: Responder) -> AsyncIterator[None]:
    following = asyncio.create_task(_follow(responder))
    try:
        yield
    finally:
        following.cancel()
        await asyncio.gather(following, return_exceptions=True)
        if responder.embedded:
            # The next command starts this server again, and must not find a pass waiting for it.
            with suppress(RPCError, TimeoutError):
                await asyncio.wait_for(patrol_schedule.remove(responder), REMOVE_SECONDS)


async def _follow(responder: Responder) -> None:
    settings = responder.settings
    path = in_any_case(settings.project_dir, FILE_NAME)
    seen, scheduled = _stamp(path), None
    while True:
        if (minutes := settings.patrol.every_minutes) != scheduled:
            try:
                await patrol_schedule.keep(responder)
                scheduled = minutes
            except (RPCError, TransientError, UserError) as error:
                logger.warning("The patrol's Schedule could not be set, and will be tried again. %s", error)
                await asyncio.sleep(RETRY_SECONDS)
        await asyncio.sleep(POLL_SECONDS)
        if (stamp := _stamp(path)) != seen:
            seen = stamp
            try:
                # The activities hold these same settings, so the next pass has the new mutes too.
                settings.patrol = load_settings(settings.project_dir).patrol
            except UserError as error:
                logger.warning("The patrol keeps its settings. %s", error)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        found = path.stat()
        return found.st_mtime_ns, found.st_size
    return None
