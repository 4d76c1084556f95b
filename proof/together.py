"""Sends questions that do not depend on each other as one statement, which saves the round trips."""

from collections.abc import Mapping

from rootcase.cases.finding import Query
from rootcase.proof.fields import Ask
from rootcase.warehouse.connection import QueryError, Rows

MAX_PARTS = 24
_MARK = "rootcase_part_"


class OneRow(str):
    """A SELECT that returns exactly one row, so that it can share a statement with others."""


class Postponed(Exception):
    """A step has a question that will be sent with those of other steps."""

    def __init__(self, sql: str, purpose: str) -> None:
        self.sql, self.purpose = sql, purpose


def ask_together(ask: Ask, purposes: Mapping[str, str]) -> dict[str, Rows]:
    """Each SELECT's answer. Those of a statement that failed are left out, to be asked by themselves."""
    questions = list(purposes.items())
    answers: dict[str, Rows] = {}
    for start in range(0, len(questions), MAX_PARTS):
        parts = dict(enumerate(questions[start : start + MAX_PARTS], 1))
        try:
            answers |= _answers(ask, parts)
        except QueryError:
            continue
    return answers


def questions_in(query: Query) -> int:
    return max(1, sum(name.startswith(_MARK) for name in query.columns))


def _answers(ask: Ask, parts: Mapping[int, tuple[str, str]]) -> dict[str, Rows]:
    if len(parts) == 1:
        return {parts[1][0]: ask(*parts[1])}
    found = ask(
        f"SELECT {', '.join(f'{n} AS {_MARK}{n}, part{n}.*' for n in parts)} FROM\n"
        + ",\n".join(f"(\n{sql}\n) AS part{n}" for n, (sql, _) in parts.items()),
        "; ".join(f"({n}) {purpose}" for n, (_, purpose) in parts.items()),
    )
    if len(found.rows) != 1:  # A test's own `fail_calc` can make its verdict several rows.
        return {}
    marks = [found.columns.index(f"{_MARK}{n}") for n in parts]
    spans = [slice(mark + 1, end) for mark, end in zip(marks, [*marks[1:], None], strict=True)]
    return {
        sql: Rows(found.id, found.columns[span], found.types[span], [found.one[span]])
        for (sql, _), span in zip(parts.values(), spans, strict=True)
    }
