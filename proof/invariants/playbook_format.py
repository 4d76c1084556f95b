"""What a playbook's file may hold, and how a mistake in it is put into words."""

import difflib
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import ErrorDetails

from rootcase.warehouse.dbt.manifest import unquote

MAX_INVARIANTS = 500
MAX_VALUES = 1000
MAX_SQL_LENGTH = 20_000
RULES = ("unique", "not_null", "accepted_values", "between", "references", "expression", "sql")

Location = tuple[str | int, ...]


def _column(value: Any) -> Any:
    return unquote(value.strip()) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


ColumnName = Annotated[str, Field(min_length=1), BeforeValidator(_column)]
ColumnNames = Annotated[list[ColumnName], Field(min_length=1), BeforeValidator(_listed)]
Bound = Annotated[float, BeforeValidator(_not_boolean)]
Sql = Annotated[str, Field(min_length=1, max_length=MAX_SQL_LENGTH)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class _AcceptedValues(_Strict):
    column: ColumnName
    values: list[str | bool | int | float] = Field(min_length=1, max_length=MAX_VALUES)


class _Between(_Strict):
    column: ColumnName
    min: Bound | None = None
    max: Bound | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("needs `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


class _References(_Strict):
    column: ColumnNames
    to: str
    field: ColumnNames

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.column) != len(self.field):
            raise ValueError("`column` and `field` should name as many columns each")
        return self


class Entry(_Strict):
    asset: str
    meaning: str = ""
    unique: ColumnNames | None = None
    not_null: ColumnName | None = None
    accepted_values: _AcceptedValues | None = None
    between: _Between | None = None
    references: _References | None = None
    expression: Sql | None = None
    sql: Sql | None = None

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        given = [rule for rule in RULES if getattr(self, rule) is not None]
        if len(given) != 1:
            has = " and ".join(f"`{rule}`" for rule in given) or "none"
            raise ValueError(f"needs exactly one rule ({', '.join(RULES)}), and has {has}")
        return self


class Playbook(_Strict):
    name: str = Field(min_length=1)
    description: str | None = None
    invariants: list[Entry] = Field(max_length=MAX_INVARIANTS)


def explain(error: ErrorDetails) -> tuple[Location, str, str]:
    location = error["loc"]
    if error["type"] == "extra_forbidden":
        models = (Playbook, Entry, _AcceptedValues, _Between, _References)
        known = [name for model in models for name in model.model_fields if name != location[-1]]
        return location, "no such field here", suggest(str(location[-1]), known) or "Remove or move it."
    if error["type"] == "missing":
        return location, "this field is required", "Add it."
    if error["type"] == "model_type":
        return location, "should be a mapping of fields", "Write it as `field: value` lines."
    if location[-3:-2] == ("values",):  # The last step is a member of the union, not a field.
        return location[:-1], "should be text, a number, true or false", "Nulls are always accepted."
    message = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return location, message[0].lower() + message[1:], "Correct it."


def suggest(given: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(given, known, n=1)
    return f"Did you mean `{close[0]}`?" if close else ""
