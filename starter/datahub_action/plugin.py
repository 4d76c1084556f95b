"""The DataHub Actions plugin. It runs in DataHub's process, so it loads nothing else of Rootcase."""

import json
import logging
import os
import threading
import time
from typing import Any

import requests
from datahub_actions.action.action import Action
from datahub_actions.event.event_envelope import EventEnvelope
from datahub_actions.pipeline.pipeline_context import PipelineContext
from pydantic import BaseModel, ConfigDict, Field

from rootcase.errors import TransientError, UserError
from rootcase.starter.datahub_action.events import MAX_BODY_BYTES, SECRET_VARIABLE, is_relevant, webhook_url

FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 30.0
REQUEST_SECONDS = 45.0
_NEVER_ACCEPTED = (400, 413)

logger = logging.getLogger(__name__)


class ActionConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = Field(pattern=r"^https?://\S+$")
    retry_seconds: float = Field(default=8, gt=0, le=86_400)
    """For one event. The default fits the 10 s that a pipeline has between polls unless it sets more."""


class RootcaseAction(Action):
    def __init__(self, config: ActionConfig, secret: str) -> None:
        self._url = webhook_url(config.url)
        self._retry_seconds = config.retry_seconds
        self._closed = threading.Event()
        self._session = requests.Session()
        # Headers are sent as Latin-1, and the server compares UTF-8 bytes.
        self._session.headers.update(
            {
                "Authorization": f"Bearer {secret.encode().decode('latin-1')}",
                "Content-Type": "application/json",
            }
        )

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> "RootcaseAction":
        secret = os.environ.get(SECRET_VARIABLE, "").strip()
        if not secret:
            raise UserError(f"{SECRET_VARIABLE} is not set.", "Give it the value that `rootcase serve` has.")
        return cls(ActionConfig.model_validate(config_dict), secret)

    def act(self, event: EventEnvelope) -> None:
        """Returns once Rootcase has the event, or can never take it. Otherwise the pipeline must keep it."""
        envelope = json.loads(event.as_json())
        if not is_relevant(envelope["event_type"], envelope["event"]):
            return
        body = _fitted(envelope)
        what = f"the event of {envelope['event'].get('entityUrn')} ({event.meta})"
        deadline = time.monotonic() + self._retry_seconds
        pause = FIRST_PAUSE_SECONDS
        while problem := self._post(body, what, deadline):
            if time.monotonic() + pause < deadline:
                logger.warning("Rootcase did not take %s: %s. Trying again in %g s.", what, problem, pause)
                if not self._closed.wait(pause):
                    pause = min(2 * pause, MAX_PAUSE_SECONDS)
                    continue
            raise TransientError(f"Rootcase at {self._url} did not take {what}: {problem}.")

    def close(self) -> None:
        self._closed.set()
        self._session.close()

    def _post(self, body: bytes, what: str, deadline: float) -> str | None:
        """Why the event must be sent again, if it must."""
        timeout = min(REQUEST_SECONDS, max(deadline - time.monotonic(), FIRST_PAUSE_SECONDS))
        try:
            # Following a redirect would turn the POST into a GET, whose 200 would lose the event.
            response = self._session.post(self._url, body, timeout=timeout, allow_redirects=False)
        except requests.RequestException as error:
            return type(error).__name__
        answer = f"{response.status_code} {' '.join(response.text[:300].split())}"
        if response.status_code in _NEVER_ACCEPTED:
            # Holding on to it would block every event behind it.
            logger.error("Rootcase refused %s, which is skipped: %s", what, answer)
            return None
        return None if 200 <= response.status_code < 300 else answer


def _fitted(envelope: dict[str, Any]) -> bytes:
    """The envelope, less what makes it too large. A very wide schema can be read from DataHub instead."""
    for field in ("previousAspectValue", "aspect"):
        if len(json.dumps(envelope)) > MAX_BODY_BYTES and envelope["event"].pop(field, None):
            logger.warning("Left %s out of a large event of %s.", field, envelope["event"].get("entityUrn"))
    return json.dumps(envelope).encode()
