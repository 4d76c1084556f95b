"""Step 2: find and grade the causes, then claim them."""

import time
from dataclasses import dataclass, field
from datetime import timedelta

from rootcase.activities.claims import as_case, claim
from rootcase.activities.delivery import notifiers
from rootcase.activities.evidence import Collected, may_have_changed
from rootcase.activities.intake.reported_checks import Access, from_metadata, open_access, problem_of
from rootcase.activities.investigator.steps import to_hold
from rootcase.activities.memory.dismissals import mute_if_dismissed, stays_dismissed
from rootcase.activities.memory.proposals import resubmit
from rootcase.activities.memory.recall import Memory, consult
from rootcase.activities.messages import Brief, Outcome, Step
from rootcase.activities.privacy.guardrail import storable
from rootcase.activities.step import Activities, charge, note, step
from rootcase.cases.models.audit import record
from rootcase.cases.models.case import Case, Cost, now
from rootcase.cases.models.finding import Finding, Query
from rootcase.cases.models.investigator import Held
from rootcase.cases.models.progress import Progress
from rootcase.errors import UserError
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.proof.metadata.alarms import from_alarms
from rootcase.proof.tables.disclosure import take_over

ONE_READING = timedelta(minutes=1)


@dataclass
class _Search:
    access: Access
    queries: list[Query]
    findings: list[Finding] = field(default_factory=list)
    round_trips: int = 0
    fresh: Collected | None = None
    """The evidence, if it had to be collected again."""


class VerificationActivities(Activities):
    @step
    def verify_invariants(self, request: Step) -> Outcome:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.outcome is None and progress.held is None:
            # Before the warehouse is opened, so that a slow catalog cannot block dbt.
            memory = consult(self.settings, self.store, self.project(case), case)
            search = self._search(case, progress, memory)
            findings = from_metadata(self.settings, self.store, case, search.access, search.findings)
            held = self._for_the_investigator(case, search.access, findings)
            self._claim(case.id, findings, started, memory, held, search)
        return self._outcome(case.id)

    @step
    def claim_held(self, request: Step) -> Outcome:
        """The findings as the investigator left them."""
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.held:
            if request.failure:
                with self.store.edit(case.id) as (case, _):
                    note(case, "investigator", f"It broke off: {request.failure}")
            memory = consult(self.settings, self.store, self.project(case), case)
            self._claim(case.id, progress.held.findings, started, memory)
        return self._outcome(case.id)

    @step
    def leave_unexplained(self, request: Step) -> Outcome:
        """The checks still fail when the search for their cause breaks, so the incident is still filed."""
        case, _ = self.store.load(request.case_id)
        limit = f"The search for a cause broke off ({request.failure}), so nothing was ruled out."
        finding = Finding(checks=[check.id for check in case.checks], grade="unexplained", limits=[limit])
        if case.by_patrol:  # What the patrol measured still stands.
            finding = from_alarms(case, case.checks)[0].model_copy(update={"limits": [limit]})
        self._claim(case.id, [finding], time.monotonic())
        return self._outcome(case.id)

    def _search(self, case: Case, progress: Progress, memory: Memory) -> _Search:
        """All that needs the warehouse, on one state of it."""
        with open_access(self.settings, self.store, case, stage="verification") as access:
            search = _Search(access, access.session.warehouse.log if access.session else [])
            # With no stamp, a step that follows at once is as one session, in which the data may also change.
            recent = progress.stamp or now() - case.timeline[-1].at < ONE_READING
            if access.session and access.session.stamp == progress.stamp and recent:
                take_over(access.session, progress.fields)
            if access.session and may_have_changed(access.session, progress):
                search.fresh = Collected.of(access, case)
                search.fresh.keep(case, progress)
            try:
                search.findings = self._prove(case, access, memory)
            except UserError as error:
                if any(check.at is None for check in case.checks):
                    raise
                # DataHub reported it, so there is nobody to run a command again. Its metadata must do.
                search.access = Access(access.project, problem=problem_of(error, self.settings))
            search.round_trips = access.session.warehouse.lanes.round_trips if access.session else 0
        return search

    def _for_the_investigator(self, case: Case, access: Access, findings: list[Finding]) -> Held | None:
        """No model is paid to look into what a person has dismissed."""
        unexplained = (as_case(case, found) for found in findings if not found.causes)
        if all(stays_dismissed(self.settings, self.store, each) for each in unexplained):
            return None
        return to_hold(self.settings, self.store, case, access, findings)

    def _prove(self, case: Case, access: Access, memory: Memory) -> list[Finding]:
        passing = {found.check for found in case.evidence if found.passes}
        checks = [
            check for check in case.checks if access.runs(check) and not (check.at and check.id in passing)
        ]
        if not (checks and (session := access.session)):
            return []
        declared = load_playbooks(session.project, session.warehouse.columns)
        baseline = Baseline.of(self.store, session)
        findings = verify(session, checks, declared, baseline, memory.recipes)
        findings = resubmit(session, checks, declared, baseline, memory, findings)
        memory.annotate(findings)
        return [storable(found, session) for found in findings]

    def _claim(
        self,
        case_id: str,
        findings: list[Finding],
        started: float,
        memory: Memory | None = None,
        held: Held | None = None,
        search: _Search | None = None,
    ) -> None:
        queries, fresh = (search.queries, search.fresh) if search else ([], None)
        cost = Cost(warehouse_queries=len(queries), round_trips=search.round_trips if search else 0)
        with self.store.transaction():
            with self.store.edit(case_id) as (case, progress):
                if progress.outcome is not None:
                    return
                if fresh:  # With the findings, so that two attempts cannot each leave a half.
                    fresh.keep(case, progress)
                progress.fields = {}
                case.memory_notes = memory.notes if memory else []
                self.store.put_queries(case_id, queries)
                charge(case, cost, started, stage="verification", queries=queries)
                progress.held = held
                if held:
                    note(
                        case, "investigator", "The engine left checks unexplained, so a model looks further."
                    )
                    return
            opened = claim(self.store, case_id, findings)
            for target in self.store.load(case_id)[1].outcome or []:
                self._after_claim(target, case_id, memory if target in opened else None)

    def _after_claim(self, target: str, source: str, memory: Memory | None) -> None:
        """Announces a case that failed again, and mutes a new one that was dismissed before."""
        with self.store.edit(target) as (case, progress):
            if progress.filed:
                record(case, "join", "done", detail=f"Failed again, as {source}.")
            if progress.settled:  # One that changed is announced when it is written back.
                notifiers.announce(self.settings, self.store, case)
            if memory and not case.by_patrol:  # The patrol weighs a dismissal before it opens a case.
                mute_if_dismissed(self.settings, self.store, case, progress, memory.postmortems.values())

    def _outcome(self, case_id: str) -> Outcome:
        _, progress = self.store.load(case_id)
        others = [self.store.load(other) for other in progress.outcome or [] if other != case_id]
        return Outcome(
            own=Brief.of(*self.store.load(progress.joined or case_id)),
            others=[Brief.of(other, its) for other, its in others if not its.settled],
            held=progress.held is not None,
        )
