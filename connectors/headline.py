"""A case in a line or two, as every card and alert begins."""

from collections.abc import Sequence

from rootcase.cases.models.case import Case
from rootcase.cases.wording import clip, count, listed, origin

MAX_CAUSES = 3
MAX_NAME = 90


def title(case: Case) -> str:
    others = f" and {count(len(case.checks) - 1, 'other check')}" if len(case.checks) > 1 else ""
    if case.checks and case.checks[0].kind == "patrol":
        severity = f" ({case.severity})" if case.severity else ""
        return f"Patrol{severity}: {clip(case.checks[0].name, MAX_NAME)}{others}"
    return f"{clip(case.checks[0].name, MAX_NAME) if case.checks else 'A check'}{others} failed"


def gist(case: Case) -> str:
    if not case.causes:
        return "Unexplained."
    return f"{case.grade.capitalize()} cause in {named([origin(c) for c in case.causes], MAX_CAUSES)}."


def named(names: Sequence[str], limit: int) -> str:
    return listed([clip(name, MAX_NAME) for name in names], limit)
