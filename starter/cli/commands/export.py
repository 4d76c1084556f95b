"""Save a case as one file, which the console replays."""

from pathlib import Path
from typing import Annotated

import typer

from rootcase.console import recording
from rootcase.errors import UserError
from rootcase.starter.cli.definition import CaseId, command
from rootcase.starter.cli.invocation import WELL, Invocation


@command()
def main(
    run: Invocation,
    case_id: CaseId,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PATH", help="The file, or its folder.")
    ] = None,
) -> int:
    made = recording.record(run.actions.settings, run.actions.store(), case_id)
    data, path = recording.dump(made), (output or Path()).expanduser()
    try:
        if path.is_dir():
            path /= made.case.id + recording.SUFFIX
        if path.is_file() and not _is_recording(path):
            raise UserError(f"{path} exists, and is not a recording.", "Name another file with --output.")
        path.write_bytes(data)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}.", "Name another file with --output."
        ) from None
    run.out.answer({"id": made.case.id, "path": str(path.resolve()), "bytes": len(data)})
    with run.out.page() as page:
        page.say(f"Wrote case {made.case.id} to {path}. The console's Replay view plays it.", indent=0)
    return WELL


def _is_recording(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(100)
    return not start or f'"{recording.FORMAT}"'.encode() in start
