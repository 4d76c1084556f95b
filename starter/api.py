"""The public Python API. Its names are exported by `rootcase` itself."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rootcase.cases.models.case import AssertionResult, Case, DbtOptions
from rootcase.cases.wording import too_late
from rootcase.errors import UserError
from rootcase.patrolling.history import Pass
from rootcase.preview.report import Preview
from rootcase.proof.baseline.recorder import Recorded
from rootcase.starter.actions import Actions, agrees


def baseline(project: str | Path = ".", *, dbt: DbtOptions | None = None) -> Recorded:
    """Learn from the current, healthy build. Assets above a failing check are left out."""
    return Actions(Path(project), needs_dbt=not (dbt and dbt.target_path)).baseline(dbt or DbtOptions())


def investigate(project: str | Path = ".", *, dbt: DbtOptions | None = None) -> list[Case]:
    """Take the failures of the last dbt run as far as the wait for a verdict. Empty when it was green."""
    return Actions(Path(project), needs_dbt=not (dbt and dbt.target_path)).investigate(dbt or DbtOptions())


def check(project: str | Path = ".", *, base: str | None = None, dbt: DbtOptions | None = None) -> Preview:
    """Replay the working tree's edits against `base`, or the merge base with the default branch."""
    return Actions(Path(project)).check(dbt or DbtOptions(), base)


def run_checks(
    checks: Mapping[str, str], project: str | Path = ".", *, dbt: DbtOptions | None = None
) -> list[Case]:
    """Run checks of your own, each a name and a SELECT of its failing rows, and investigate the failures."""
    return Actions(Path(project)).run_checks(checks, dbt or DbtOptions())


def list_cases(project: str | Path = ".") -> list[Case]:
    """Every case, newest first."""
    return Actions(Path(project), needs_dbt=False).cases()


def get_case(case_id: str, project: str | Path = ".") -> Case:
    """The case with this id, or with the only id that starts with it."""
    return Actions(Path(project), needs_dbt=False).case(case_id)


def acknowledge(
    case_id: str, project: str | Path = ".", *, invariants: Sequence[str] | None = None, by: str | None = None
) -> Case:
    """Agree with a finding and promote these invariants: by default, all of `Case.promotable`."""
    actions = Actions(Path(project), needs_dbt=False)
    case, _ = actions.decide(case_id, "acknowledge", by=by, invariants=invariants)
    if not agrees(case, "acknowledge"):
        raise UserError(too_late(case))
    return case


def dismiss(case_id: str, project: str | Path = ".", *, reason: str = "", by: str | None = None) -> Case:
    """Close a case and promote nothing."""
    case, _ = Actions(Path(project), needs_dbt=False).decide(case_id, "dismiss", by=by, reason=reason)
    if not agrees(case, "dismiss"):
        raise UserError(too_late(case))
    return case


def validate(
    project: str | Path = ".", *, dbt: DbtOptions | None = None
) -> tuple[list[AssertionResult], list[Case]]:
    """Run the promoted assertions. Returns their results, and the cases of those that failed."""
    return Actions(Path(project)).validate(dbt or DbtOptions())


def patrol(project: str | Path = ".", *, dbt: DbtOptions | None = None) -> tuple[Pass, list[Case]]:
    """Make one pass of the detectors. Returns its record, and its open cases, the most serious first."""
    return Actions(Path(project), needs_dbt=False).patrol(dbt or DbtOptions())
