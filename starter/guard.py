"""Runs a command so that however it ends, the user gets one message and the right exit status."""

import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import datetime
from pathlib import Path
from types import FrameType

import typer

from rootcase.cases.errors import TransientError, UserError
from rootcase.starter import logs, telemetry
from rootcase.starter.commands import COULD_NOT, Commands
from rootcase.starter.output import Output

INTERRUPTED = 130


@contextmanager
def guarded(project: Path, as_json: bool) -> Iterator[Commands]:
    telemetry.switch_off()
    out = Output(sys.stdout, sys.stderr, as_json)
    commands = Commands(project, out)
    logs.show_notices(out)
    # A scheduler may start us with Ctrl-C ignored, and asyncio then sets up no orderly stop.
    previous = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.default_int_handler),
        signal.SIGTERM: signal.signal(signal.SIGTERM, _interrupt),
    }
    try:
        # Whatever a library prints must not mix with the result.
        with redirect_stdout(sys.stderr):
            yield commands
    except typer.Exit:
        raise
    except (KeyboardInterrupt, typer.Abort):
        out.error("Interrupted. Run the command again to carry on.")
        raise typer.Exit(INTERRUPTED) from None
    except Exception as error:
        out.error(_explain(error, commands.log_file))
        raise typer.Exit(COULD_NOT) from None
    finally:
        logs.release()
        for number, handler in previous.items():
            signal.signal(number, handler)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Treat SIGTERM as Ctrl-C, which asyncio turns into an orderly stop of the embedded server."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def _explain(error: Exception, log_file: Path | None) -> str:
    if isinstance(error, UserError | TransientError):
        return str(error)
    summary = str(error).strip().partition("\n")[0][:200].rstrip(".")
    message = f"Rootcase failed unexpectedly ({type(error).__name__}: {summary})."
    with suppress(OSError):
        if log_file is None:
            with tempfile.NamedTemporaryFile(prefix="rootcase-", suffix=".log", delete=False) as file:
                log_file = Path(file.name)
        with log_file.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {''.join(traceback.format_exception(error))}")
        message += f" The traceback is in {log_file}"
    return message
