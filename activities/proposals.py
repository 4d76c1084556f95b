"""Step 5: plan the remedies, and propose the changes that need approval."""

import logging
import time
from concurrent.futures import wait

from rootcase.activities import threads
from rootcase.activities.evidence import fails_as_recorded
from rootcase.activities.intake.reported_checks import open_access, problem_of
from rootcase.activities.messages import Step
from rootcase.activities.privacy.guardrail import with_masked_effects
from rootcase.activities.step import Activities, charge, step
from rootcase.cases.models.audit import record, withdraw
from rootcase.cases.models.case import Case, Cost
from rootcase.cases.models.progress import Progress
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.remedy import Remedy
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.incidents.metadata_gaps import suggest
from rootcase.errors import TransientError, UserError
from rootcase.proof.baseline.records import Baseline
from rootcase.remedies.plan import plan_remedies
from rootcase.remedies.ranking import rank_remedies
from rootcase.remedies.running import remedy_proposal

POLICY = "policy"
MOVED_ON = "The warehouse has changed since the proof. `rootcase fix` tests patches on it as it is now."

logger = logging.getLogger(__name__)


class ProposalActivities(Activities):
    @step
    def propose(self, request: Step) -> None:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        revision = progress.diagnosed
        if progress.proposed >= revision:
            return
        failures = {}
        remedies: list[Remedy] = []
        wanted: list[Proposal] = []
        try:
            remedies = self._plan(case, progress)
        except Exception as error:
            failures["plan remedies"] = self._reason(error)
        try:
            wanted = self._suggest(case)
        except Exception as error:
            failures["propose"] = self._reason(error)
        wanted += [
            remedy_proposal(case, each) for each in remedies if each.kind in self.settings.remedies.run
        ]

        with self.store.edit(case.id) as (case, progress):
            if progress.proposed >= revision:
                return
            case.remedies, progress.proposed = remedies, revision
            charge(case, Cost(), started, stage="remedies")
            for action, reason in failures.items():
                record(case, action, "failed", detail=reason)
            _offer(case, wanted, complete="propose" not in failures)
            self._pre_approve(case)

    def _plan(self, case: Case, progress: Progress) -> list[Remedy]:
        if not case.causes:
            return []
        with open_access(self.settings, self.store, case, stage="remedies") as access:
            moved_on = access.session and not fails_as_recorded(access.session, case, progress)
            session = None if moved_on else access.session
            remedies = plan_remedies(
                session,
                case,
                Baseline.of(self.store, session) if session else Baseline(self.store),
                project=access.project,
            )
            remedies = with_masked_effects(remedies, session) if session else remedies
            queries = access.session.warehouse.log if access.session else []
        with self.store.edit(case.id) as (latest, _):
            if moved_on:  # A query that is stored again would replace the answer that the proof cites.
                record(latest, "test patches", "refused", detail=MOVED_ON)
            else:
                self.store.put_queries(case.id, queries)
            cost = Cost(warehouse_queries=len(queries), remedy_queries=len(queries))
            charge(latest, cost, stage="remedies", queries=[] if moved_on else queries)
        return rank_remedies(self.store, case, remedies)

    def _suggest(self, case: Case) -> list[Proposal]:
        context = case.context
        if not (case.causes and context and context.origins):
            return []
        catalog, project = open_catalog(self.settings, self.store), self.project(case)
        seconds = self.settings.catalog.wait_seconds if self.settings.catalog.url else None
        asking = threads.start(lambda: suggest(catalog, project, case, context))
        if wait([asking], seconds).not_done:
            raise TransientError(f"DataHub did not answer within {seconds:g} s.")
        return asking.result()

    def _pre_approve(self, case: Case) -> None:
        """Once for each remedy of a case, so that one which does not help cannot run in a loop."""
        proven = {cause.key for cause in case.causes if cause.grade == "proven"}
        allowed = {
            remedy.id
            for remedy in case.remedies
            if remedy.cause in proven and remedy.kind in self.settings.remedies.pre_approved
        }
        allowed -= {each.subject for each in case.proposals if each.decided_by}
        for proposal in case.proposals:
            if proposal.kind == "remedy" and proposal.status == "pending" and proposal.subject in allowed:
                proposal.status, proposal.decided_by = "approved", POLICY
                record(case, f"approve {proposal.id}", "done", POLICY, proposal.summary)

    def _reason(self, error: Exception) -> str:
        if isinstance(error, UserError | TransientError):
            return problem_of(error, self.settings)
        # Nothing has masked this exception's text.
        logger.warning("A proposal could not be made: %s was raised.", type(error).__name__)
        return f"{type(error).__name__} was raised."


def _offer(case: Case, wanted: list[Proposal], complete: bool) -> None:
    """Add the new proposals, and withdraw those that the case no longer calls for."""
    known = {proposal.id: proposal for proposal in case.proposals}
    ids = {proposal.id for proposal in wanted}
    for old in case.proposals:
        judged = old.kind == "remedy" or (complete and old.kind != "release")
        if judged and old.status == "pending" and old.id not in ids:
            withdraw(case, old, "The case has changed.")
    for new in wanted:
        if new.id not in known or known[new.id].status == "withdrawn":
            known[new.id] = new
            record(case, f"propose {new.id}", "done", detail=new.summary)
        elif known[new.id].status == "pending":
            known[new.id].rank, known[new.id].rank_reason = new.rank, new.rank_reason
    case.proposals = list(known.values())
