"""The console as one application: its page, its API, and the guard around both."""

import asyncio
import mimetypes
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles

from rootcase.console.api import access, analytics, cases, inbox, stream, verdicts
from rootcase.console.api.problems import explain_errors, problems
from rootcase.console.ask.router import router as ask_router

if TYPE_CHECKING:
    from rootcase.runtime.client import Responder

STATIC = Path(__file__).parent / "static"
UPLOADS = ("/api/recordings",)


class Console(FastAPI):
    def __init__(
        self,
        responder: "Responder",
        *,
        on_loopback: bool = True,
        api: Sequence[APIRouter] = (),
        hooks: Sequence[APIRouter] = (),
    ) -> None:
        """`api` adds guarded routes under `/api/`. `hooks` check their own callers."""
        super().__init__(
            title="Rootcase",
            version=version("rootcase"),
            # FastAPI's pages for these load their scripts from a CDN.
            docs_url=None,
            redoc_url=None,
            generate_unique_id_function=lambda route: route.name,
        )
        self.closing = asyncio.Event()
        """Set it to end the event streams."""
        store = responder.store
        rules = access.Access(
            access.token_of(responder.settings) if on_loopback else responder.settings.server.api_token,
            store,
            on_loopback=on_loopback,
        )
        for routes in (
            access.router(rules),
            inbox.router(store),
            analytics.router(store),
            stream.router(store, rules, self.closing),
            verdicts.router(responder),
            cases.router(responder.settings, store),
            ask_router(responder.settings, store),
            *api,
        ):
            self.include_router(routes, responses=problems(400, 401, 403, 422))
        for routes in hooks:
            self.include_router(routes)
        exempt = {route.path for routes in hooks for route in routes.routes if isinstance(route, APIRoute)}
        self.add_middleware(access.Guard, access=rules, exempt=exempt, uploads=UPLOADS)
        explain_errors(self)

        # Windows' registry may give another type, with which browsers refuse a module.
        mimetypes.add_type("text/javascript", ".js")
        files = StaticFiles(directory=STATIC, html=True)
        self.mount("/static", files)
        # A mount at the root would turn the API's 405s into 404s.
        self.router.default = files

    def openapi(self) -> dict[str, Any]:
        described = super().openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in described["paths"].items():
            if path.startswith("/api/") and path != access.SESSION:
                for operation in operations.values():
                    operation["security"] = [{"token": []}]
        return described
