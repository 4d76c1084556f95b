"""A case as one file, which replays anywhere. It holds no warehouse rows, links or local paths."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Literal

from pydantic import ValidationError
from pydantic_core import from_json

from rootcase.cases.models.finding import Query, Record
from rootcase.cases.scrub import each_text, scrub
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.guard import gate
from rootcase.console.view.build import build_view
from rootcase.console.view.models import CaseView
from rootcase.errors import UserError

FORMAT = "rootcase-recording"
VERSION = 1
SUFFIX = ".rootcase.json"
MAX_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 20
MAX_ITEMS = 5000
"""In any one list."""
MAX_NAMED = 3
PARTS = (
    *("id", "status", "grade", "finding", "severity", "raised_by", "metadata_only", "opened_at", "owners"),
    *("checks", "causes", "alarms", "diagnosis", "stages", "timeline", "queries", "ruled_out", "limits"),
    *("track", "track.nodes", "track.edges", "track.column_edges", "steps", "recalls", "memory_notes"),
    *("recurrence_of", "muted_by", "remedies", "proposals", "invariants", "promotions", "verdict"),
    *("refusals", "pending", "audit", "cost"),
)
"""What every release has written of a case. A default in place of one would replay as if it were a fact."""

_EXPORT = "Export it again with `rootcase export ID`."


class Recording(Record):
    format: Literal["rootcase-recording"]
    version: Literal[1]
    case: CaseView


def record(settings: Settings, store: Store, case_id: str) -> Recording:
    stored, progress = store.load(store.get(case_id).id)
    case = gate.outbound(stored, "recording")
    for step in case.steps:
        step.result = {}
    for proposal in case.proposals:
        proposal.output = ""
    queries = [
        Query.model_validate(each_text(query.model_dump(exclude={"rows"}), scrub))
        for query in store.queries(case.id)
    ]
    promotions = store.promotions(active_only=False)
    view = build_view(case, progress, queries, promotions)
    for promotion in view.promotions:
        promotion.statement = scrub(promotion.statement)
    view.recorded = True
    local = each_text(view.model_dump(), lambda text: _without_paths(text, settings.project_dir))
    return Recording(format="rootcase-recording", version=1, case=CaseView.model_validate(local))


def dump(recording: Recording) -> bytes:
    """Only what can be loaded again. The SQL of queries that nothing cites goes first, if it is too large."""
    data = recording.model_dump_json(indent=1).encode() + b"\n"
    if len(data) > MAX_BYTES:
        case = recording.case.model_copy(deep=True)
        cited = case.model_dump_json(include={"checks", "causes", "ruled_out", "steps", "remedies"})
        for query in case.queries:
            if query.id not in cited:
                query.sql = "-- Left out, to keep the recording small."
        data = recording.model_copy(update={"case": case}).model_dump_json().encode() + b"\n"
    if len(data) > MAX_BYTES:
        raise UserError(
            f"Case {recording.case.id} is too large for a recording, which may have {MAX_BYTES >> 20} MB.",
            "`rootcase show ID --json` prints all of it.",
        )
    return data


def load(data: bytes) -> CaseView:
    """Anyone may have written the file, so its links are dropped, and it takes no verdict."""
    if len(data) > MAX_BYTES:
        raise too_large()
    utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))  # As PowerShell's `>` writes it.
    try:
        parsed = from_json(data.decode("utf-16" if utf16 else "utf-8-sig"), allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep() from None
        raise UserError(
            "This file is not a recording: it is not JSON, or it is cut short.", _EXPORT
        ) from None
    if not isinstance(parsed, dict) or parsed.get("format") != FORMAT:
        raise UserError("This file is JSON, but not a Rootcase recording.", _EXPORT)
    if type(version := parsed.get("version")) is int and version > VERSION:
        raise UserError(
            f"This recording is newer than version {VERSION}, which is read here.", "Upgrade Rootcase."
        )
    _check_shape(parsed, 1)
    _check_parts(parsed)
    try:
        # A later release may add fields within a version.
        view = Recording.model_validate(parsed, extra="ignore").case
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:120]
        raise UserError(f"This recording is damaged at `{place}`: {first['msg']}.", _EXPORT) from None
    nodes = {node.id for node in view.track.nodes}
    ends = [(e.source, e.target) for e in view.track.edges] + [
        (e.source, e.target) for e in view.track.column_edges
    ]
    if len(nodes) < len(view.track.nodes) or not all(nodes.issuperset(pair) for pair in ends):
        raise UserError("This recording is damaged: its track's edges do not match its nodes.", _EXPORT)
    return view.model_copy(update={"links": [], "recorded": True})


def shipped() -> dict[str, CaseView]:
    """The recordings that come with Rootcase, by name."""
    found = sorted(files("rootcase.console").joinpath("recordings").iterdir(), key=lambda each: each.name)
    return {f.name.removesuffix(SUFFIX): load(f.read_bytes()) for f in found if f.name.endswith(SUFFIX)}


def too_large() -> UserError:
    return UserError(f"A recording may have {MAX_BYTES >> 20} MB, and this file is larger.", _EXPORT)


def _too_deep() -> UserError:
    return UserError(
        f"A recording nests at most {MAX_DEPTH} levels deep, and this file goes deeper.", _EXPORT
    )


def _check_shape(value: object, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise _too_deep()
        if len(value) > MAX_ITEMS:
            raise UserError(f"A list in a recording may have {MAX_ITEMS:,} items, and one has more.", _EXPORT)
        for item in value.values() if isinstance(value, dict) else value:
            _check_shape(item, depth + 1)


def _check_parts(file: dict[str, object]) -> None:
    if missing := [part for part in ("case", *(f"case.{part}" for part in PARTS)) if _lacks(file, part)]:
        named = ", ".join(f"`{part}`" for part in missing[:MAX_NAMED])
        more = f" and {len(missing) - MAX_NAMED} more" if len(missing) > MAX_NAMED else ""
        raise UserError(f"This recording is incomplete: it lacks {named}{more}.", _EXPORT)


def _lacks(value: object, path: str) -> bool:
    """Whether the last name is missing from an object that is there."""
    name, _, rest = path.partition(".")
    if not isinstance(value, dict):
        return False
    return _lacks(value.get(name), rest) if rest else name not in value


def _without_paths(text: str, project: Path) -> str:
    for folder, short in ((project.resolve(), "."), (project.absolute(), "."), (Path.home(), "~")):
        if folder.name:
            text = text.replace(f"{folder}{os.sep}", f"{short}{os.sep}")
    return text
