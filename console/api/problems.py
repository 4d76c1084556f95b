"""Every refusal is `{"detail": "a sentence"}`."""

from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from rootcase.cases.models.case import Case
from rootcase.cases.scrub import scrub
from rootcase.cases.store import Store
from rootcase.errors import TransientError, UserError

RETRY_AFTER_SECONDS = 5
MAX_NAMED = 3


class Problem(BaseModel):
    detail: str


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    return {status: {"model": Problem} for status in statuses}


def refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


def outage(error: TransientError) -> JSONResponse:
    return refusal(503, scrub(str(error)), {"Retry-After": str(RETRY_AFTER_SECONDS)})


def case_or_404(store: Store, case_id: str) -> Case:
    try:
        return store.get(case_id)
    except UserError as error:
        raise HTTPException(404, str(error)) from None


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(UserError)
    async def refused(_: Request, error: UserError) -> JSONResponse:
        return refusal(400, scrub(str(error)))

    @app.exception_handler(TransientError)
    async def unavailable(_: Request, error: TransientError) -> JSONResponse:
        return outage(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer repeats the input, which may be a token.
        return refusal(422, " ".join(map(_sentence, error.errors()[:MAX_NAMED])))


def _sentence(error: dict[str, Any]) -> str:
    name = next(part for part in reversed(error["loc"]) if isinstance(part, str))
    if name == "body":
        return "Send a JSON object, with `Content-Type: application/json`."
    return f"`{name[:80]}`: {error['msg']}."
