"""Sets up a scenario for the patrol: DataHub aspects, dated back from now, that are imported as any file."""

import json
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from rootcase.cases.models.finding import Record
from rootcase.config.files import read_yaml
from rootcase.connectors.datahub import Catalog, urns
from rootcase.connectors.datahub.changes import millis
from rootcase.connectors.datahub.importing.load import Imported, import_files
from rootcase.scenarios.catalog import Scenario

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_AGO = re.compile(r"@-(\d+[mhd])")


class Repeat(Record):
    """The same aspects again, each time further back."""

    times: int = 1
    every: str = "0m"


class Entry(Record):
    urn: str
    at: str
    repeat: Repeat = Repeat()
    aspects: dict[str, Any]


class Estate(Record):
    shared: list[Any] = []
    """A place for YAML anchors."""
    entities: list[Entry]


def stage_estate(catalog: Catalog, scenario: Scenario, folder: Path, at: datetime) -> Imported:
    """Leaves `metadata.json` in the folder, which `rootcase catalog import` also takes."""
    estate = Estate.model_validate(read_yaml(scenario.metadata))
    file = folder / "metadata.json"
    file.write_text(json.dumps([each for entry in estate.entities for each in _records(entry, at)], indent=1))
    return import_files(catalog, [file])


def _records(entry: Entry, at: datetime) -> Iterator[dict[str, Any]]:
    for turn in reversed(range(entry.repeat.times)):
        start = at - turn * _span(entry.repeat.every)
        for name, body in entry.aspects.items():
            yield {
                "entityType": urns.entity_type(entry.urn),
                "entityUrn": entry.urn,
                "changeType": "UPSERT",
                "aspectName": name,
                "aspect": {"json": _dated(body, start)},
                "systemMetadata": {"lastObserved": _dated(entry.at, start)},
            }


def _dated(value: Any, start: datetime) -> Any:
    if isinstance(value, dict):
        return {key: _dated(each, start) for key, each in value.items()}
    if isinstance(value, list):
        return [_dated(each, start) for each in value]
    if isinstance(value, str) and (ago := _AGO.fullmatch(value)):
        return millis(start - _span(ago[1]))
    return value


def _span(text: str) -> timedelta:
    return timedelta(**{_UNITS[text[-1]]: int(text[:-1])})
