"""Rootcase's own warnings are for the user. Libraries' warnings, and all detail, go to a file."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from rootcase.cases.scrub import scrub
from rootcase.starter.cli.output.streams import Output

FILE_NAME = "rootcase.log"
MAX_BYTES = 5_000_000
_TEMPORAL_CORE = "rootcase.temporal"


class _Notices(logging.Handler):
    def __init__(self, out: Output) -> None:
        super().__init__(logging.WARNING)
        self._out = out

    def emit(self, record: logging.LogRecord) -> None:
        if not record.name.startswith(_TEMPORAL_CORE):
            self._out.note(record.getMessage())


class _Scrubbing(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return scrub(super().format(record))


def show_notices(out: Output) -> None:
    logging.getLogger("rootcase").addHandler(_Notices(out))
    # With no handler at all, Python would print libraries' warnings and their tracebacks.
    logging.getLogger().addHandler(logging.NullHandler())
    logging.captureWarnings(True)


def hide_notices() -> None:
    """For when another handler has standard error."""
    ours = logging.getLogger("rootcase")
    ours.handlers = [handler for handler in ours.handlers if not isinstance(handler, _Notices)]


def release() -> None:
    """Take our handlers off again, since their streams may not outlive the command."""
    for logger in (logging.getLogger("rootcase"), logging.getLogger()):
        for handler in list(logger.handlers):
            if isinstance(handler, _Notices) or isinstance(handler.formatter, _Scrubbing):
                logger.removeHandler(handler)
                handler.close()
    logging.getLogger("rootcase").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def keep_in(home: Path) -> Path:
    (home / FILE_NAME).touch(0o600)
    handler = RotatingFileHandler(home / FILE_NAME, "a", MAX_BYTES, 1, "utf-8", delay=True)
    handler.setFormatter(_Scrubbing("%(asctime)s %(levelname)s %(name)s %(message)s"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("rootcase").setLevel(logging.DEBUG)
    return home / FILE_NAME
