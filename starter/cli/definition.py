"""Defines a command: gives it the shared options, and one message and the right status however it ends."""

import functools
import inspect
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import datetime
from pathlib import Path
from types import FrameType
from typing import Annotated, Any

import typer

from rootcase.cases.models.case import DbtOptions
from rootcase.errors import TransientError, UserError
from rootcase.starter.cli import logs
from rootcase.starter.cli.invocation import COULD_NOT, Invocation
from rootcase.starter.cli.output.streams import Output

INTERRUPTED = 130

CaseId = Annotated[str, typer.Argument(metavar="ID", help="A case's id, or the start of one.")]
ProposalId = Annotated[str, typer.Argument(metavar="PROPOSAL", help="A proposal's id, or the start of one.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who decides. By default, your login name.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept with the case.")]

_DBT_FLAGS = {
    "profiles_dir": typer.Option(metavar="DIR", help="As in dbt: where profiles.yml is."),
    "profile": typer.Option(metavar="NAME", help="As in dbt: the profile."),
    "target": typer.Option("--target", "-t", metavar="NAME", help="As in dbt: the target."),
    "target_path": typer.Option(metavar="DIR", help="As in dbt: where the artifacts are."),
}
_SHARED: dict[str, tuple[Any, object]] = {
    "project": (Annotated[Path, typer.Option(metavar="DIR", help="The dbt project's folder.")], Path()),
    **{name: (Annotated[str | None, option], None) for name, option in _DBT_FLAGS.items()},
    "as_json": (Annotated[bool, typer.Option("--json", help="Print one JSON object.")], False),
}

Work = Callable[..., int | None]


def command(*, needs_dbt: bool = True, without: Collection[str] = ()) -> Callable[[Work], Work]:
    """For `main(run, ...)`, which may return an exit status. Its other parameters are typer's.

    It gets --project and --json, and dbt's flags if it takes `dbt: DbtOptions`, but none named in `without`.
    """

    def define(work: Work) -> Work:
        _, *own = inspect.signature(work).parameters.values()
        takes = {each.name for each in own}
        unwanted = {*takes, *without, *(() if "dbt" in takes else _DBT_FLAGS)}
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for name, (annotation, default) in _SHARED.items()
            if name not in unwanted
        ]

        @functools.wraps(work)
        def invoke(**given: Any) -> None:
            with _guarded(given.get("project") or Path(), given.get("as_json", False)) as run:
                run.needs_dbt = needs_dbt and not given.get("target_path")  # Artifacts alone will do.
                given["dbt"] = DbtOptions(**{name: given.get(name) for name in _DBT_FLAGS})
                raise typer.Exit(work(run, **{name: given[name] for name in takes}) or 0)

        parameters = [each for each in own if each.name != "dbt"] + shared
        invoke.__dict__["__signature__"] = inspect.Signature(parameters)
        invoke.__annotations__ = {each.name: each.annotation for each in parameters}
        return invoke

    return define


@contextmanager
def _guarded(project: Path, as_json: bool) -> Iterator[Invocation]:
    out = Output(sys.stdout, sys.stderr, as_json)
    run = Invocation(project, out)
    logs.show_notices(out)
    # A scheduler may start us with Ctrl-C ignored, and asyncio then sets up no orderly stop.
    previous = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.default_int_handler),
        signal.SIGTERM: signal.signal(signal.SIGTERM, _interrupt),
    }
    try:
        # Whatever a library prints must not mix with the result.
        with redirect_stdout(sys.stderr):
            yield run
    except (typer.Exit, typer.BadParameter):
        raise
    except (KeyboardInterrupt, typer.Abort):
        out.error("Interrupted. Run the command again to carry on.")
        raise typer.Exit(INTERRUPTED) from None
    except Exception as error:
        out.error(_explain(error, run.log_file))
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
