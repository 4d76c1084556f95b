"""Step 1: run each check again and keep what fails."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from rootcase.activities.intake.reported_checks import Access, open_access
from rootcase.activities.messages import Step
from rootcase.activities.step import Activities, StaleResults, charge, note, step
from rootcase.cases.models.case import Case, Cost
from rootcase.cases.models.finding import Check, Evidence
from rootcase.cases.models.progress import Progress
from rootcase.cases.wording import count, listed
from rootcase.errors import UserError
from rootcase.proof.evidence import collect
from rootcase.proof.tables.disclosure import handed_on
from rootcase.warehouse.dbt.results import load_run
from rootcase.warehouse.session import Session
from rootcase.warehouse.turns import for_each

MAX_MESSAGE = 2000


@dataclass(frozen=True)
class Collected:
    """A case's checks, as they stand in one state of the warehouse."""

    failing: list[tuple[Check, Evidence]]
    passing: list[Check]
    stamp: str
    warehouse: str

    @classmethod
    def of(cls, access: Access, case: Case) -> Self:
        session = access.session
        collected = for_each(
            lambda check: (
                check,
                collect(session, check) if session and access.runs(check) else Evidence(check=check.id),
            ),
            case.checks,
        )
        # What DataHub reported did fail, and gets its case whatever the warehouse says now.
        passing = [
            check
            for check, found in collected
            if found.passes and check.kind in ("test", "assertion") and check.at is None
        ]
        failing = [(check, found) for check, found in collected if check not in passing]
        if not failing:
            names = listed([check.name for check in passing])
            raise StaleResults(
                f"The run results are stale: {names} failed then, but the warehouse passes now.",
                "Run `dbt build` or `dbt test` again.",
            )
        return cls(failing, passing, *((session.stamp, session.target.warehouse) if session else ("", "")))

    def keep(self, case: Case, progress: Progress) -> None:
        before = _counts(case) if progress.has_evidence else None
        progress.has_evidence, progress.stamp = True, self.stamp
        case.warehouse = case.warehouse or self.warehouse
        case.checks = [check for check, _ in self.failing]
        case.evidence = [found for _, found in self.failing]
        for check in self.passing:
            note(case, "evidence", f"Left out {check.name}, which passes now.")
        if before not in (None, _counts(case)):
            note(case, "evidence", f"The warehouse has changed, and now gives {_counts(case)}.")


def may_have_changed(session: Session, progress: Progress) -> bool:
    """Since the evidence was collected. dbt is let in between two steps, so each must ask."""
    return not session.stamp or session.stamp != progress.stamp


def fails_as_recorded(session: Session, case: Case, progress: Progress) -> bool:
    """Whether figures measured in this session can stand beside the case's evidence."""
    if not may_have_changed(session, progress):
        return True
    recorded = {found.check: found.failing_rows for found in case.evidence if found.queries}
    checks = (check for check in case.checks if check.id in recorded)
    return all(collect(session, check).failing_rows == recorded[check.id] for check in checks)


class EvidenceActivities(Activities):
    @step
    def collect_evidence(self, request: Step) -> None:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.has_evidence:
            return
        with open_access(self.settings, self.store, case, refresh=True, stage="evidence") as access:
            if access.session:
                _add_messages(access.session, [check for check in case.checks if access.runs(check)])
            collected = Collected.of(access, case)
            ran = any(map(access.runs, case.checks))
            queries = access.session.warehouse.log if access.session else []
            trips = access.session.warehouse.lanes.round_trips if access.session else 0
            fields = handed_on(access.session) if access.session else {}

        with self.store.edit(case.id) as (case, progress):
            if progress.has_evidence:
                return
            collected.keep(case, progress)
            progress.fields = fields
            self.store.put_queries(case.id, queries)
            charge(
                case,
                Cost(warehouse_queries=len(queries), round_trips=trips),
                started,
                stage="evidence",
                queries=queries,
            )
            note(case, "evidence", f"Collected {_counts(case)}." if ran else "Nothing ran in the warehouse.")

    @step
    def discard_case(self, request: Step) -> None:
        """Forget a case that never reached verification's end, so that the next attempt starts clean."""
        with self.store.transaction():
            progress = self.store.progress(request.case_id)
            if progress is not None and progress.outcome is None:
                self.store.delete(request.case_id)


def _counts(case: Case) -> str:
    rows = count(sum(found.failing_rows or 0 for found in case.evidence), "failing row")
    errors = sum(found.error is not None for found in case.evidence)
    return f"{rows} and {count(errors, 'error')}" if errors else rows


def _add_messages(session: Session, checks: list[Check]) -> None:
    """dbt's messages can quote data, so they enter the case only here, where they can be masked."""
    # A later dbt command may have replaced the results. The checks can still be run without them.
    with suppress(UserError):
        results = load_run(session.project).results
        for check in checks:
            if check.id in results and results[check.id].status != "pass":
                check.message = session.pii.mask_error(results[check.id].message)[:MAX_MESSAGE]
