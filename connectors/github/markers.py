"""The hidden first line by which a post is found again. GitHub has no idempotency key."""

import hashlib
import json
import re
from typing import NamedTuple

_MARKER = re.compile(r"<!-- rootcase cause=(\w+) case=(\w+) event=([\w-]+) -->")


class Marker(NamedTuple):
    cause: str
    case: str
    event: str

    def __str__(self) -> str:
        return f"<!-- rootcase cause={self.cause} case={self.case} event={self.event} -->"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def marker(cause_key: str, case_id: str, event: str) -> Marker:
    return Marker(digest(cause_key), digest(case_id), event)


def marker_of(body: str | None) -> Marker | None:
    """Only the very start counts, because a cell's value can be anywhere else."""
    found = _MARKER.match(body or "")
    return Marker(*found.groups()) if found else None
