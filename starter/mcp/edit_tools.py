"""Lets a coding agent test its own edit. A docstring here is what the agent reads."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from rootcase.cases.models.case import DbtOptions
from rootcase.preview.report import Preview
from rootcase.starter.actions import Actions
from rootcase.starter.mcp.limits import Result, bounded


class Checked(Preview, Result):
    verdict: Literal["passes", "would_fail", "not_fully_checked"]


class EditTools:
    def __init__(self, project: Path, options: DbtOptions) -> None:
        self._project = project
        self._options = options

    def check_edit(
        self,
        base: Annotated[str | None, Field(min_length=1, max_length=300, description="A git ref.")] = None,
    ) -> Checked:
        """Replay the working tree's edits over the existing tables, without building or writing anything.

        Gives the tests and models that would fail, each with the hunk that causes it, and the rows that would
        change. By default it compares with the merge base of the default branch. What is under `not_replayed`
        has not passed.
        """
        found = Actions(self._project).check(self._options, base)
        verdict = ("passes", "would_fail", "not_fully_checked")[found.status]
        return bounded(Checked.model_validate(found.model_dump() | {"verdict": verdict}))
