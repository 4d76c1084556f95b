"""Calls to DataHub through its SDK, with every failure sorted into the user's to fix or time's."""

import re
import time
from collections.abc import Callable, Sequence
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import requests
from datahub.cli.cli_utils import fixup_gms_url
from datahub.configuration.common import OperationalError
from datahub.emitter.rest_emitter import EmitMode
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata.schema_classes import MetadataChangeProposalClass as Proposal

from rootcase.connectors.datahub.protocol import Refused
from rootcase.errors import TransientError, UserError

T = TypeVar("T")

PAUSES = (0.2, 0.8)
"""Seconds before each retry. They ride out a blip; Temporal retries an outage."""
MAX_PAUSE = 3.0
MAX_DETAIL = 400
_CHECK_URL = "Set DATAHUB_GMS_URL to DataHub's metadata service, usually on port 8080, not to its web UI."
GRANT_WRITES = (
    "Give the token's user a metadata policy with Edit Entity on all resources, and a platform policy "
    "with Manage Structured Properties. The Editor role is not enough."
)


class Forbidden(Refused):
    """The token's user lacks a privilege."""


class Invalid(Refused):
    """The request was authorized, and its content was rejected."""


class NoSuchEndpoint(UserError):
    """The server is not DataHub's metadata service, or is older than the endpoint."""


class Client:
    def __init__(self, url: str, token: str | None, timeout_seconds: float) -> None:
        if token and not re.fullmatch(r"[!-~]+", token):
            # The HTTP library would refuse the header with an error that quotes it.
            raise UserError(
                "DATAHUB_GMS_TOKEN holds a space or a character that no token has.",
                "Set it to the token alone, without `Bearer`.",
            )
        self._token = token
        self._timeout_seconds = timeout_seconds
        # The SDK's own retries sleep for as long as Retry-After says, which may be an hour.
        self._graph = DataHubGraph(
            DatahubClientConfig(
                server=url,
                token=token,
                timeout_sec=timeout_seconds,
                retry_max_times=0,
                retry_status_codes=[],
                openapi_ingestion=False,  # The OpenAPI emitter turns CREATE_ENTITY into an upsert.
            )
        )
        self._graph.session.hooks["response"].append(_refuse_web_page)
        self.url = fixup_gms_url(url)

    def emit(self, proposals: Sequence[Proposal]) -> None:
        """Returns once they are in the server's database. Its indexes follow."""
        self._call(lambda: self._graph.emit_mcps(proposals, emit_mode=EmitMode.SYNC_PRIMARY))

    def request(self, path: str, params: dict[str, Any], body: Any = None) -> Any:
        """The JSON answer to a GET, or with a body, to a POST."""

        def send() -> Any:
            method = "GET" if body is None else "POST"
            response = self._graph.session.request(method, self.url + path, params=params, json=body)
            response.raise_for_status()
            return response.json()

        return self._call(send)

    def _call(self, send: Callable[[], T]) -> T:
        pauses = list(PAUSES)
        while True:
            deadline = time.monotonic() + self._timeout_seconds
            try:
                return send()
            except (OperationalError, requests.RequestException) as raised:
                cause = raised.__cause__ if isinstance(raised, OperationalError) else raised
                # By the clock, because the SDK's session reports a time-out as a connection error.
                waited = time.monotonic() >= deadline
                error = self._explain(cause, waited)
            # Raised out here, the error holds no reference to a request and its headers.
            if not isinstance(error, TransientError) or waited or not pauses:
                raise error
            pause = max(pauses.pop(0), error.retry_after or 0)
            if pause > MAX_PAUSE:
                raise error
            time.sleep(pause)

    def _explain(self, cause: BaseException | None, waited: bool) -> UserError | TransientError:
        server = f"DataHub at {self.url}"
        if isinstance(cause, requests.HTTPError) and cause.response is not None:
            return self._explain_status(server, cause.response)
        if isinstance(cause, requests.exceptions.SSLError):
            return UserError(
                f"No secure connection can be made to {server}.",
                "Check that it serves https. For a private certificate authority, set REQUESTS_CA_BUNDLE.",
            )
        if isinstance(cause, ValueError | requests.TooManyRedirects):
            return UserError(f"{self.url} does not answer as DataHub's API does.", _CHECK_URL)
        if waited:
            return TransientError(f"{server} did not answer in time.")
        return TransientError(f"{server} cannot be reached.")

    def _explain_status(self, server: str, response: requests.Response) -> UserError | TransientError:
        status = response.status_code
        if status == 401:
            return UserError(
                f"{server} refused the token." if self._token else f"{server} needs a token.",
                "Set DATAHUB_GMS_TOKEN to an access token that has not expired.",
            )
        answer = f"{server} answered {status}{self._detail(response)}."
        if status in (408, 409, 429) or status >= 500:
            return TransientError(answer, retry_after=_retry_after(response))
        # Over Rest.li, a validator that finds a privilege missing answers as it does for bad content.
        if status == 403 or (status == 422 and "Unauthorized to " in response.text):
            return Forbidden(answer, GRANT_WRITES)
        if status in (404, 405):
            return NoSuchEndpoint(answer, _CHECK_URL)
        return Invalid(answer, "Check the URN, and that the server is DataHub 1.6 or later.")

    def _detail(self, response: requests.Response) -> str:
        try:
            body = response.json()
        except ValueError:
            return ""
        text = str(body.get("message") or body.get("error") or "") if isinstance(body, dict) else ""
        text = " ".join((text.replace(self._token, "***") if self._token else text).split())
        return f": {text[:MAX_DETAIL].rstrip('.')}" if text else ""


def _refuse_web_page(response: requests.Response, **_: object) -> None:
    """The SDK would take a sign-in page, which comes with status 200, for an accepted write."""
    if response.status_code == 200 and "html" in response.headers.get("Content-Type", ""):
        raise UserError("DATAHUB_GMS_URL leads to a web page.", _CHECK_URL)


def _retry_after(response: requests.Response) -> float | None:
    """The header holds seconds or a date."""
    value = response.headers.get("Retry-After", "").strip()
    try:
        seconds = int(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return None
    return max(0, min(seconds, 86_400))
