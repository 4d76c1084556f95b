"""`GET /api/events`: the store's change feed as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from rootcase.cases.store import Store
from rootcase.cases.store.tables import changes
from rootcase.console.api.access import Access
from rootcase.console.api.problems import RETRY_AFTER_SECONDS, problems
from rootcase.errors import TransientError

POLL_SECONDS = 0.2
RECONNECT_MS = 1000
BATCH = 500
MAX_STREAMS = 100
MAX_SEQ = 2**53


def router(store: Store, access: Access, closing: asyncio.Event) -> APIRouter:
    """Streams end when `closing` is set, so that the server can exit, and when their session has ended."""
    routes = APIRouter()
    places = asyncio.Semaphore(MAX_STREAMS)

    async def place() -> AsyncIterator[None]:
        if places.locked():
            problem = f"{MAX_STREAMS} event streams are open already. Close some."
            raise HTTPException(503, problem, {"Retry-After": str(RETRY_AFTER_SECONDS)})
        async with places:
            yield

    def head() -> int:
        with store.read() as db:
            return changes.head(db)

    def since(seq: int) -> list[changes.Change] | None:
        with store.read() as db:
            return changes.since(db, seq, BATCH)

    def start(
        after: Annotated[int | None, Query(ge=0, le=MAX_SEQ, description="The inbox's `seq`.")] = None,
        last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQ)] = None,
    ) -> int:
        # A browser reconnects to the same URL, so the header is the later of the two.
        seq = after if last_event_id is None else last_event_id
        return head() if seq is None else seq

    @routes.get(
        "/api/events",
        response_class=EventSourceResponse,
        dependencies=[Depends(place)],
        responses=problems(503),
    )
    async def case_events(
        request: Request, seq: Annotated[int, Depends(start)]
    ) -> AsyncIterator[ServerSentEvent]:
        """`ready`, then a `case` with an `InboxRow` for each change. After `reset`, read the inbox anew."""
        # This gives an id to resume from to a client that is dropped before the first change.
        yield ServerSentEvent(event="ready", id=str(seq), data={"seq": seq}, retry=RECONNECT_MS)
        while not closing.is_set():
            try:
                found = await asyncio.to_thread(since, seq)
                if found != [] and await asyncio.to_thread(access.has_lapsed, request):
                    return
            except TransientError:
                found = []  # The stream stays open through an outage, and goes on where it was.
            if found is None:
                seq = await asyncio.to_thread(head)
                detail = "The changes since that id are not kept. Read the inbox again."
                yield ServerSentEvent(event="reset", id=str(seq), data={"seq": seq, "detail": detail})
            for seq, row in found or ():
                yield ServerSentEvent(event="case", id=str(seq), raw_data=row)
            if not found:
                await asyncio.sleep(POLL_SECONDS)

    return routes
