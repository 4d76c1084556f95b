"""Step 1: run each check again and keep what fails."""

import time
from contextlib import suppress

from rootcase.activities.messages import Step
from rootcase.activities.metadata import open_access
from rootcase.activities.step import Activities, StaleResults, charge, note, step
from rootcase.cases.case import Cost
from rootcase.cases.errors import UserError
from rootcase.cases.finding import Check, Evidence
from rootcase.cases.wording import count, listed
from rootcase.proof.evidence import collect
from rootcase.warehouse.dbt.results import load_run
from rootcase.warehouse.session import Session

MAX_MESSAGE = 2000


class EvidenceActivities(Activities):
    @step
    def collect_evidence(self, request: Step) -> None:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.has_evidence:
            return
        with open_access(self.settings, self.store, case, refresh=True, stage="evidence") as access:
            session, ran = access.session, [check for check in case.checks if access.runs(check)]
            if session:
                _add_messages(session, ran)
            collected = [
                (check, collect(session, check) if session and check in ran else Evidence(check=check.id))
                for check in case.checks
            ]
            queries = session.warehouse.log if session else []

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
        with self.store.edit(case.id) as (case, progress):
            if progress.has_evidence:
                return
            progress.has_evidence = True
            case.checks = [check for check, _ in failing]
            case.evidence = [found for _, found in failing]
            self.store.put_queries(case.id, queries)
            charge(case, Cost(warehouse_queries=len(queries)), started, stage="evidence", queries=queries)
            for check in passing:
                note(case, "evidence", f"Left out {check.name}, which passes now.")
            rows = sum(found.failing_rows or 0 for found in case.evidence)
            errors = sum(found.error is not None for found in case.evidence)
            errored = f" and {count(errors, 'error')}" if errors else ""
            measured = f"Collected {count(rows, 'failing row')}{errored}."
            note(case, "evidence", measured if ran else "Nothing ran in the warehouse.")

    @step
    def discard_case(self, request: Step) -> None:
        """Forget a case that never reached verification's end, so that the next attempt starts clean."""
        with self.store.transaction():
            progress = self.store.progress(request.case_id)
            if progress is not None and progress.outcome is None:
                self.store.delete(request.case_id)


def _add_messages(session: Session, checks: list[Check]) -> None:
    """dbt's messages can quote data, so they enter the case only here, where they can be masked."""
    # A later dbt command may have replaced the results. The checks can still be run without them.
    with suppress(UserError):
        results = load_run(session.project).results
        for check in checks:
            if check.id in results and results[check.id].status != "pass":
                check.message = session.pii.mask_error(results[check.id].message)[:MAX_MESSAGE]
