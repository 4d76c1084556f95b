"""Notices a mark in the project's YAML, so that no command shows a value that was stored before it."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rootcase.cases.store import Store
from rootcase.cases.store.tables.pii_marks import CatalogMarks, files_with_marks, last_known, remember
from rootcase.config.settings import Settings
from rootcase.errors import TransientError, UserError

POLL_SECONDS = 3.0
_SEEN = "files that were seen"

logger = logging.getLogger(__name__)


def notice_marks(settings: Settings, store: Store) -> None:
    """Quick unless such a file has changed."""
    files = files_with_marks(settings.project_dir, settings.pii.tags)
    digests = [hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in files]
    if set(digests) <= set(last_known(store, _SEEN).assets):
        return
    from rootcase.activities.privacy.guardrail import follow_marks

    try:
        if store.list(limit=1) or store.baseline_keys():
            follow_marks(settings, store)
        remember(store, _SEEN, CatalogMarks(assets=digests))
    except (UserError, TransientError) as error:
        logger.info("The project's PII marks were not applied to the stored cases. %s", error)


@asynccontextmanager
async def noticing(settings: Settings, store: Store) -> AsyncIterator[None]:
    async def watch() -> None:
        while True:
            with suppress(OSError, TransientError):
                await asyncio.to_thread(notice_marks, settings, store)
            await asyncio.sleep(POLL_SECONDS)

    task = asyncio.create_task(watch())
    try:
        yield
    finally:
        task.cancel()
