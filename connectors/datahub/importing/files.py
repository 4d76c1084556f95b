"""Splits DataHub metadata files into records, so that a message can say which one is broken."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rootcase.config.files import MEGABYTE, pasting_fix, read_text
from rootcase.errors import UserError

MAX_BYTES = 100 * MEGABYTE
MAX_DEPTH = 64

_SPACE = re.compile(r"[ \t\n]*")
_DECODER = json.JSONDecoder()
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"


@dataclass(frozen=True)
class Place:
    path: Path
    record: int
    line: int

    def error(self, problem: str, fix: str | None = None) -> UserError:
        return UserError(
            f"{self.path}, record {self.record:,} (line {self.line:,}) {problem}.",
            f"Nothing was imported. {fix or 'Correct it, or export the file again.'}",
        )


def read_records(paths: Sequence[Path]) -> Iterator[tuple[Place, Any]]:
    """Each file is read once. A data pack's index stands for the files that it lists."""
    pending, done = list(paths), set()
    while pending:
        path = pending.pop(0)
        if path.resolve() in done:
            continue
        done.add(path.resolve())
        for place, record in _split(path, read_text(path, limit_bytes=MAX_BYTES)):
            if place.record == 1 and isinstance(record, dict) and isinstance(record.get("files"), list):
                pending[:0] = [_listed(place, entry) for entry in record["files"]]
            else:
                yield place, record


def parse_nested(place: Place, text: str) -> Any:
    """An aspect that a record holds as a string of JSON."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise place.error(_TOO_DEEP) from None
    except ValueError:
        raise place.error("has an `aspect.value` that is not valid JSON") from None
    return _shallow(place, value)


def _listed(place: Place, entry: Any) -> Path:
    name = entry.get("path") if isinstance(entry, dict) else entry
    name = name.replace("\\", "/") if isinstance(name, str) else name
    if not isinstance(name, str) or not name.isprintable() or Path(name).anchor or ".." in Path(name).parts:
        raise place.error("is an index that lists something other than a file in its own folder")
    return place.path.parent / name


def _split(path: Path, text: str) -> Iterator[tuple[Place, Any]]:
    """The items of a JSON list, or JSON objects one after another."""

    def skip(position: int) -> int:
        space = _SPACE.match(text, position)
        return space.end() if space else position

    at = skip(0)
    if at == len(text):
        raise UserError(f"{path} is empty.", "Nothing was imported. Export the file again.")
    in_list = text[at] == "["
    at = skip(at + in_list)
    place, counted = Place(path, 0, 1), 0
    more = not (in_list and text.startswith("]", at))
    while more:
        place, counted = Place(path, place.record + 1, place.line + text.count("\n", counted, at)), at
        try:
            record, at = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            problem = f"is cut off or is not valid JSON, at line {error.lineno:,}"
            raise place.error(problem, pasting_fix(text)) from None
        except RecursionError:
            raise place.error(_TOO_DEEP) from None
        except ValueError:
            raise place.error("holds too long a number") from None
        yield place, _shallow(place, record)
        at = skip(at)
        more = text.startswith(",", at) if in_list else at < len(text)
        at = skip(at + (in_list and more))
    if in_list and text[at:].rstrip() != "]":
        raise place.error("is not followed by a comma or by the end of the list, so the file may be cut off")


def _shallow(place: Place, value: Any) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        holders = (item.values() if isinstance(item, dict) else item for item in level if _nests(item))
        if not (level := [item for holder in holders for item in holder if _nests(item)]):
            return value
    raise place.error(_TOO_DEEP)


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list)
