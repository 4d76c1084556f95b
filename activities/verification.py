"""Step 2: find and grade the causes, then claim them."""

import time

from rootcase.activities.claims import claim
from rootcase.activities.messages import Brief, Outcome, Step
from rootcase.activities.options import restored
from rootcase.activities.step import Activities, charge, step
from rootcase.cases.case import Cost
from rootcase.cases.finding import Finding, Query
from rootcase.proof.baseline import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.playbooks import load_playbooks
from rootcase.warehouse.session import open_session


class VerificationActivities(Activities):
    @step
    def verify_invariants(self, request: Step) -> Outcome:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.outcome is None:
            with open_session(self.settings, restored(case.dbt, self.settings.project_dir)) as session:
                findings = verify(
                    session,
                    case.checks,
                    load_playbooks(session.project, session.warehouse.columns),
                    Baseline(self.store),
                )
            self._claim(case.id, findings, session.warehouse.log, started)
        return self._outcome(case.id)

    @step
    def leave_unexplained(self, request: Step) -> Outcome:
        """The checks still fail when the search for their cause breaks, so the incident is still filed."""
        case, _ = self.store.load(request.case_id)
        limit = f"The search for a cause broke off ({request.failure}), so nothing was ruled out."
        finding = Finding(checks=[check.id for check in case.checks], grade="unexplained", limits=[limit])
        self._claim(case.id, [finding], [], time.monotonic())
        return self._outcome(case.id)

    def _claim(self, case_id: str, findings: list[Finding], queries: list[Query], started: float) -> None:
        with self.store.transaction():
            with self.store.edit(case_id) as (case, progress):
                if progress.outcome is not None:
                    return
                self.store.put_queries(case_id, queries)
                charge(case, Cost(warehouse_queries=len(queries)), started)
            claim(self.store, case_id, findings)

    def _outcome(self, case_id: str) -> Outcome:
        _, progress = self.store.load(case_id)
        others = [self.store.load(other) for other in progress.outcome or [] if other != case_id]
        return Outcome(
            own=Brief.of(*self.store.load(progress.joined or case_id)),
            others=[Brief.of(other, its) for other, its in others if not its.settled],
        )
