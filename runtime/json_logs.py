"""One JSON object a line on standard error, with no personal data and no secrets."""

import json
import logging
import os
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from opentelemetry import trace
from temporalio import activity

from rootcase.cases.scrub import MASK, scrub
from rootcase.config.settings import Settings, secret_variables

MAX_MESSAGE = 4000
MIN_SECRET = 6
"""A shorter value would be found in ordinary words."""
WITHHELD = "A library's message is withheld, since it may quote data."

_QUOTE_NO_DATA = ("rootcase", "temporalio", "opentelemetry", "uvicorn")
_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD|_KEYS?$|^OTEL_.*HEADERS$", re.IGNORECASE)
_CREDENTIALS = re.compile(r"(?<=://)[^\s/@]+(?=@)|(?<=Bearer )[\w.~+/=-]+")


class JsonFormatter(logging.Formatter):
    def __init__(self, settings: Settings, env: Mapping[str, str] = os.environ) -> None:
        super().__init__()
        named = secret_variables(settings)
        values = [value for name, value in env.items() if name in named or _SECRET_NAME.search(name)]
        parts = {part.strip() for value in values for part in (value, *value.split(","))}
        self._secrets = sorted((part for part in parts if len(part) >= MIN_SECRET), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        known = record.name.partition(".")[0] in _QUOTE_NO_DATA
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._clean(record.getMessage()) if known else WITHHELD,
            **(getattr(record, "facts", {}) if known else {"at": f"{record.filename}:{record.lineno}"}),
        }
        if activity.in_activity():
            info = activity.info()
            line |= {"workflow_id": info.workflow_id, "activity": info.activity_type, "attempt": info.attempt}
        if (span := trace.get_current_span().get_span_context()).is_valid:
            line |= {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}
        if record.exc_info and (error := record.exc_info[1]):
            # Nothing has masked an exception's text, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            stack = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
            line |= {"error": type(error).__name__, "stack": stack}
        return json.dumps(line)

    def _clean(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return scrub(_CREDENTIALS.sub(MASK, text))[:MAX_MESSAGE]


@contextmanager
def json_logs(settings: Settings) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter(settings))
    handler.setLevel(settings.worker.log_level.upper())
    ours = logging.getLogger("rootcase")
    before = ours.level
    ours.setLevel(logging.DEBUG)
    logging.getLogger().addHandler(handler)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        ours.setLevel(before)
