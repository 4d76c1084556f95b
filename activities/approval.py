"""A decision on a proposal, and what follows an approval."""

from rootcase.activities.delivery import notifiers
from rootcase.activities.delivery.catalog import deliver
from rootcase.activities.intake.reported_checks import open_access, problem_of
from rootcase.activities.messages import Approval, Brief, Choice
from rootcase.activities.step import Activities, charge, step
from rootcase.cases.models.audit import record, withdraw
from rootcase.cases.models.case import Case, Cost
from rootcase.cases.models.finding import Check
from rootcase.cases.models.proposal import Proposal, too_late
from rootcase.cases.store.tables import outbox
from rootcase.cases.wording import count, listed
from rootcase.errors import TransientError, UserError
from rootcase.proof.evidence import collect
from rootcase.proof.freshness import staleness
from rootcase.remedies.ranking import learn
from rootcase.remedies.running import Ran, remedy_proposal, run_remedy
from rootcase.warehouse.session import Session

INTERRUPTED = "The worker stopped while it ran, so it may or may not have taken effect. It is not run again."


class ApprovalActivities(Activities):
    @step
    def decide(self, choice: Choice) -> Brief:
        decision = choice.decision
        action = f"{decision.decision} {decision.proposal[:20]}"
        with self.store.edit(choice.case_id) as (case, progress):
            proposal = next((each for each in case.proposals if each.id == decision.proposal), None)
            if proposal is None:
                record(case, action, "refused", decision.by, "The case has no such proposal.")
            elif proposal.status == "pending":
                proposal.status = "approved" if decision.decision == "approve" else "rejected"
                proposal.decided_by, proposal.request_id = decision.by, decision.request_id
                proposal.reason = decision.reason
                if _is_current(case, proposal):
                    learn(self.store, case, proposal, proposal.status)
                record(case, action, "done", decision.by, f"{proposal.summary} {decision.reason}".strip())
                notifiers.announce(self.settings, self.store, case)
            elif proposal.request_id != decision.request_id:
                record(case, action, "refused", decision.by, too_late(proposal))
        return Brief.of(case, progress)

    @step
    def carry_out(self, approval: Approval) -> None:
        with self.store.edit(approval.case_id) as (case, _):
            proposal, starts = _find(case, approval), False
            if proposal.status == "running":
                _finish(case, proposal, Ran("unknown", INTERRUPTED))
            elif proposal.status != "approved":
                return
            elif proposal.kind == "remedy":
                starts = self._start(case, proposal)
            elif proposal.kind == "release":
                _finish(case, proposal, Ran("applied", "The redacted write-up is released."))
                outbox.owe_incident(self.store, case)
            else:
                proposal.outcome = "The write to the catalog is pending."
                outbox.owe(self.store, outbox.Write(kind="proposal", subject=case.id, run_id=proposal.id))
            notifiers.announce(self.settings, self.store, case)
        # `running` is committed by now. That is what keeps a retry from running it again.
        if starts:
            ran = run_remedy(self.settings, case, proposal)
            with self.store.edit(case.id) as (case, _):
                _finish(case, _find(case, approval), ran)
                notifiers.announce(self.settings, self.store, case)
        elif proposal.kind != "remedy":
            deliver(self.settings, self.store)

    @step
    def recheck(self, approval: Approval) -> None:
        case, _ = self.store.load(approval.case_id)
        if not _find(case, approval).unfinished:
            return
        if approval.failure:
            passes, text = None, f"The checks were not run again: {approval.failure}"
        else:
            passes, text = self._measure(case)
        with self.store.edit(case.id) as (case, _):
            proposal = _find(case, approval)
            if proposal.status == "running":
                _finish(case, proposal, Ran("unknown", INTERRUPTED))
            elif proposal.status == "approved" and not proposal.outcome:
                _finish(case, proposal, Ran("failed", f"It could not be started: {approval.failure}"))
            if self._tells(case, proposal, passes):
                learn(self.store, case, proposal, "worked" if passes else "did_not_work")
            proposal.passes, proposal.recheck = passes, text
            record(case, f"recheck {proposal.id}", "unknown" if passes is None else "done", detail=text)
            notifiers.announce(self.settings, self.store, case)
            if proposal.kind == "remedy":  # The post-mortem tells how it went.
                outbox.owe_incident(self.store, case)
        if proposal.kind == "remedy":
            deliver(self.settings, self.store)

    def _tells(self, case: Case, proposal: Proposal, passes: bool | None) -> bool:
        """Whether a recheck says anything about the remedy that it follows."""
        if passes is None or proposal.status != "applied" or not _is_current(case, proposal):
            return False
        if passes:
            return not any(each.passes for each in case.proposals if each is not proposal)
        # A webhook may only have queued the job.
        return any(run.command for kind, run in self.settings.remedies.run.items() if kind == proposal.value)

    def _start(self, case: Case, proposal: Proposal) -> bool:
        if not _is_current(case, proposal):
            withdraw(case, proposal, "The case changed after it was approved.")
        elif proposal.value not in self.settings.remedies.run:
            withdraw(case, proposal, f"rootcase.toml no longer has [remedies.run.{proposal.value}].")
        else:
            proposal.status = "running"
            record(case, f"apply {proposal.id}", "started", detail=proposal.summary)
        return proposal.status == "running"

    def _measure(self, case: Case) -> tuple[bool | None, str]:
        try:
            with open_access(self.settings, self.store, case) as access:
                session = access.session
                found = [
                    (check.name, _passes(session, check) if session and access.runs(check) else None)
                    for check in case.checks
                ]
                queries = session.warehouse.log if session else []
        except (UserError, TransientError) as error:
            return None, f"The checks were not run again: {problem_of(error, self.settings)}"
        with self.store.edit(case.id) as (latest, _):
            # These have the ids of the evidence's queries, whose results must stay as they were.
            cost = Cost(warehouse_queries=len(queries), remedy_queries=len(queries))
            charge(latest, cost, stage="remedies")
        if failing := [name for name, passes in found if passes is False]:
            return False, f"Still failing: {listed(failing)}."
        if unrun := [name for name, passes in found if passes is None]:
            return None, f"The warehouse cannot run {listed(unrun)}, so the next result will tell."
        if len(found) == 1:
            return True, "The check passes now."
        return True, f"All {count(len(found), 'check')} pass now."


def _passes(session: Session, check: Check) -> bool | None:
    if check.invariant is None and check.id not in session.project.nodes:
        return None
    if check.kind == "freshness":
        age = staleness(session.warehouse.query, session.project.nodes[check.id], session)
        return age.hours <= age.allowed_hours if age else None
    return collect(session, check).passes


def _is_current(case: Case, proposal: Proposal) -> bool:
    """Whether it is for a remedy that the case still has."""
    return any(remedy_proposal(case, remedy).id == proposal.id for remedy in case.remedies)


def _find(case: Case, approval: Approval) -> Proposal:
    return next(proposal for proposal in case.proposals if proposal.id == approval.proposal)


def _finish(case: Case, proposal: Proposal, ran: Ran) -> None:
    proposal.status, proposal.outcome, proposal.output = ran
    record(
        case, f"apply {proposal.id}", "done" if ran.status == "applied" else ran.status, detail=ran.outcome
    )
