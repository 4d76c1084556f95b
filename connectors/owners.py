"""A case's owners, and the tables in the settings that route by name."""

from collections.abc import Iterable, Mapping

from rootcase.cases.models.case import Case


def owners_of(case: Case) -> list[str]:
    return case.context.owners if case.context else []


def lookup(table: Mapping[str, str], names: Iterable[str]) -> str | None:
    """The entry of the first name that has one. Case and a leading @ do not matter."""
    known = {_key(name): value for name, value in table.items()}
    return next((known[_key(name)] for name in names if _key(name) in known), None)


def _key(name: str) -> str:
    return name.strip().removeprefix("@").casefold()
