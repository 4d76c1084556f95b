"""Fits a result into an agent's context, and says what was left out."""

from typing import Any, TypeVar

from pydantic import BaseModel, Field

from rootcase.cases.scrub import each_text, scrub
from rootcase.errors import UserError

MAX_CHARACTERS = 40_000
# The most items in a list and characters in a text. The first pair that fits is used.
_STEPS = ((200, 8000), (50, 4000), (20, 2000), (10, 1000), (5, 500), (2, 300), (1, 200))
# Half a patch or half a query might still be run, so these go whole or not at all.
_RUNNABLE = {"diff", "command", "repair_sql", "sql", "where"}
TOO_LONG = "[left out: too long]"
MAX_NOTES = 20


class Result(BaseModel):
    left_out: list[str] = Field(default=[], description="What was cut to keep this result small.")


R = TypeVar("R", bound=Result)


def masked(result: R) -> R:
    """For what is not a case, and so has not passed the gate. A value that is cut may not be recognised."""
    return bounded(type(result).model_validate(each_text(result.model_dump(), scrub)))


def bounded(result: R) -> R:
    fields = result.model_dump(mode="json", exclude={"left_out"})
    for items, characters in _STEPS:
        cutter = _Cutter(items, characters)
        kept = cutter.cut(fields, "")
        notes = [*result.left_out, *cutter.notes][:MAX_NOTES]
        smaller = type(result).model_validate(kept | {"left_out": notes})
        if len(smaller.model_dump_json()) <= MAX_CHARACTERS:
            return smaller
    raise UserError(f"The result does not fit in {MAX_CHARACTERS:,} characters.", "Ask for less.")


class _Cutter:
    def __init__(self, items: int, characters: int) -> None:
        self._items = items
        self._characters = characters
        self.notes: list[str] = []

    def cut(self, value: Any, path: str, whole: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                key: self.cut(item, f"{path}.{key}".lstrip("."), whole or key in _RUNNABLE)
                for key, item in value.items()
            }
        if isinstance(value, list):
            if len(value) > self._items:
                self.notes.append(f"{path}: the first {self._items} of {len(value):,} are shown.")
            return [self.cut(item, f"{path}[{at}]", whole) for at, item in enumerate(value[: self._items])]
        if isinstance(value, str) and len(value) > self._characters:
            self.notes.append(f"{path}: it has {len(value):,} characters.")
            return TOO_LONG if whole else f"{value[: self._characters]}…"
        return value
