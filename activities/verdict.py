"""What follows the wait: promotion or dismissal, and at last resolution."""

from rootcase.activities.delivery import notifiers
from rootcase.activities.delivery.catalog import deliver
from rootcase.activities.intake.opening import case_id, chosen_invariants
from rootcase.activities.messages import Brief, Nudge, Ruling, Step
from rootcase.activities.step import Activities, note, step
from rootcase.cases.models.audit import record, refuse_verdict, withdraw
from rootcase.cases.models.case import OPEN, Case, Promotion, Verdict
from rootcase.cases.models.finding import Invariant
from rootcase.cases.store.tables import notices, outbox
from rootcase.cases.wording import NOTHING_TO_PROMOTE, count
from rootcase.connectors.datahub.urns import assertion_urn
from rootcase.errors import UserError
from rootcase.warehouse.assertions.suites import build_suite
from rootcase.warehouse.dbt.deferral import relations_in


class VerdictActivities(Activities):
    @step
    def apply_verdict(self, ruling: Ruling) -> Brief:
        verdict = ruling.verdict
        if ruling.failure:
            with self.store.edit(ruling.case_id) as (case, progress):
                record(case, verdict.decision, "refused", verdict.by, ruling.failure)
            return Brief.of(case, progress, f"A verdict was not applied. {ruling.failure}")
        case, _ = self.store.load(ruling.case_id)
        if case.status == "awaiting_verdict":
            self._decide(case, verdict)
        deliver(self.settings, self.store)
        with self.store.edit(case.id) as (case, progress):
            if case.verdict == verdict:
                return Brief.of(case, progress)
            late = f"A later verdict ({verdict.decision}) was ignored: the case was already {case.status}."
            note(case, "verdict", late)
            refuse_verdict(case, verdict.decision, verdict.by)
        return Brief.of(case, progress, late)

    @step
    def resolve_case(self, request: Step) -> Brief:
        with self.store.edit(request.case_id) as (case, progress):
            if case.status in OPEN:
                case.status = "resolved"
                record(case, "resolve", "done", detail="Its checks pass again.")
                self._changed(case)
                note(case, "resolution", f"Case {case.id} is resolved: its checks pass again.")
        deliver(self.settings, self.store)
        return Brief.of(case, progress)

    @step
    def nudge(self, request: Nudge) -> Brief:
        with self.store.edit(request.case_id) as (case, progress):
            due = progress.nudges.pop(request.level, None)
            if due and case.status == "awaiting_verdict" and self.settings.slack.channel:
                notices.owe(self.store, case, "slack", "remind" if request.level == "remind" else "escalate")
        return Brief.of(case, progress)

    def _changed(self, case: Case) -> None:
        """A closed case needs no remedy. What a resolved one showed about the catalog still holds."""
        for proposal in case.proposals:
            moot = case.status == "dismissed" or (case.status == "resolved" and proposal.kind == "remedy")
            if moot and proposal.status == "pending":
                withdraw(case, proposal, f"The case was {case.status}.")
        outbox.owe_incident(self.store, case)
        notifiers.announce(self.settings, self.store, case)

    def _decide(self, case: Case, verdict: Verdict) -> None:
        suites = self._suites(case, verdict)
        # The verdict, its promotions and what the catalog is owed commit together or not at all.
        with self.store.edit(case.id) as (case, _):
            if case.status != "awaiting_verdict":
                return
            case.verdict = verdict
            if verdict.decision == "dismiss":
                case.status = "dismissed"
                note(case, "verdict", f"Dismissed by {verdict.by}. {verdict.reason}".strip())
            else:
                case.status = "acknowledged"
                case.promoted = [self._promote(case, *suite) for suite in suites]
                promoted = count(len(case.promoted), "invariant")
                outcome = f". {NOTHING_TO_PROMOTE}" if case.data_may_be_right else f"; promoted {promoted}."
                note(case, "verdict", f"Acknowledged by {verdict.by}{outcome}")
            record(case, verdict.decision, "done", verdict.by, verdict.reason)
            for urn in case.promoted:
                record(case, "promote", "done", verdict.by, urn)
            self._changed(case)

    def _suites(self, case: Case, verdict: Verdict) -> list[tuple[Invariant, str]]:
        rules = chosen_invariants(case, verdict)
        if verdict.invariants is None:
            # A rule that was retired as noisy comes back only when it is asked for by id.
            retired = [p for p in self.store.promotions(active_only=False) if p.retired_at]
            rules = [
                r
                for r in rules
                if not any(p.invariant.id == r.id and _is_its_own(p, case, r) for p in retired)
            ]
        if not rules:
            return []
        project = self.project(case)
        gone = next((rule.asset for rule in rules if not project or rule.asset not in project.nodes), None)
        if gone or not project:
            raise UserError(
                f"{gone} is no longer in the dbt project, so its invariant cannot be promoted.",
                "Choose other invariants, or dismiss the case.",
            )
        return [(rule, build_suite(rule, project)) for rule in rules]

    def _promote(self, case: Case, rule: Invariant, suite: str) -> str:
        urn = assertion_urn(rule.id, self.settings.catalog.env)
        for promotion in self.store.promotions(active_only=False):
            if promotion.invariant.id != rule.id:
                continue
            if not _is_its_own(promotion, case, rule):
                if promotion.urn == urn:  # The same rule on another warehouse's table is another assertion.
                    urn = assertion_urn(f"{rule.id}-{case_id(case.warehouse)}", self.settings.catalog.env)
            elif promotion.suite == suite and not promotion.retired_at:
                return promotion.urn
        promoted = Promotion(urn=urn, case_id=case.id, invariant=rule, suite=suite, warehouse=case.warehouse)
        self.store.put_promotion(promoted)
        outbox.owe(self.store, outbox.Write(kind="assertion", subject=urn))
        return urn


def _is_its_own(promotion: Promotion, case: Case, rule: Invariant) -> bool:
    """Whether the promotion is on the case's warehouse. One of schema 7 has only its SQL to show that."""
    if promotion.warehouse or not case.warehouse:
        return promotion.warehouse == case.warehouse
    return relations_in(promotion.invariant.sql) == relations_in(rule.sql)
