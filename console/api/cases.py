"""One case for the incident page, and recordings for the replay."""

import asyncio
import re

from fastapi import APIRouter, HTTPException, Request, Response

from rootcase.activities.memory.dismissals import would_mute_until
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.console import recording
from rootcase.console.api.problems import case_or_404, problems
from rootcase.console.view.build import load_view
from rootcase.console.view.models import CaseView, Recordings, RecordingSummary

_A_FILE = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Recording"}}},
    }
}


def router(settings: Settings, store: Store) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/cases/{case_id}", responses=problems(404))
    def view_case(case_id: str) -> CaseView:
        """All that the incident page shows. A case that joined another gives that one."""
        case = case_or_404(store, case_id)
        view = load_view(settings, store, case.id)
        view.mutes_until = would_mute_until(settings, case)
        return view

    @routes.get("/cases/{case_id}/recording", response_model=recording.Recording, responses=problems(404))
    def export_recording(case_id: str) -> Response:
        """The case as one file, with no warehouse rows."""
        made = recording.record(settings, store, case_or_404(store, case_id).id)
        name = re.sub(r"[^A-Za-z0-9-]", "_", made.case.id) + recording.SUFFIX
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(recording.dump(made), media_type="application/json", headers=headers)

    @routes.post("/recordings", responses=problems(413), openapi_extra=_A_FILE)
    async def load_recording(request: Request) -> CaseView:
        """Validate a recording, and return its case. Nothing is stored."""
        data = bytearray()
        async for chunk in request.stream():
            data += chunk
            if len(data) > recording.MAX_BYTES:
                raise HTTPException(413, str(recording.too_large()))
        return await asyncio.to_thread(recording.load, bytes(data))

    @routes.get("/recordings")
    def list_recordings() -> Recordings:
        """The recordings that come with Rootcase."""
        return Recordings(recordings=[_summary(*each) for each in recording.shipped().items()])

    @routes.get("/recordings/{name}", responses=problems(404))
    def view_recording(name: str) -> CaseView:
        shipped = recording.shipped()
        if name not in shipped:
            raise HTTPException(404, f"There is no recording {name[:80]!r}. There are: {', '.join(shipped)}.")
        return shipped[name]

    return routes


def _summary(name: str, view: CaseView) -> RecordingSummary:
    return RecordingSummary(
        name=name,
        finding=view.finding,
        grade=view.grade,
        repeat=view.recurrence_of is not None,
        queries=view.cost.investigation_queries,
    )
