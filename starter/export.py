"""`rootcase export`: a case as a recording, which the console replays."""

from pathlib import Path

from rootcase.cases.errors import UserError
from rootcase.console import recording
from rootcase.starter.commands import WELL, Commands


def export_command(commands: Commands, case_id: str, target: Path | None) -> int:
    made = recording.record(commands.desk.settings, commands.desk.store(), case_id)
    data, path = recording.dump(made), (target or Path()).expanduser()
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
    commands.out.answer({"id": made.case.id, "path": str(path.resolve()), "bytes": len(data)})
    with commands.out.page() as page:
        page.say(f"Wrote case {made.case.id} to {path}. The console's Replay view plays it.", indent=0)
    return WELL


def _is_recording(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(100)
    return not start or f'"{recording.FORMAT}"'.encode() in start
