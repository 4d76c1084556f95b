"""What follows the wait: promotion or dismissal, and at last resolution."""

from rootcase.activities.intake import chosen_invariants
from rootcase.activities.messages import Brief, Ruling, Step
from rootcase.activities.step import Activities, note, step
from rootcase.cases.case import OPEN, Case, Promotion, Verdict
from rootcase.cases.finding import Invariant
from rootcase.cases.wording import count
from rootcase.connectors.catalog import Catalog, open_catalog
from rootcase.connectors.catalog.assertions import register
from rootcase.connectors.catalog.writeback import update_incident
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.expectations import build_suite


class VerdictActivities(Activities):
    @step
    def apply_verdict(self, ruling: Ruling) -> Brief:
        verdict = ruling.verdict
        case, _ = self.store.load(ruling.case_id)
        if case.status == "awaiting_verdict":
            self._decide(case, verdict)
        with self.store.edit(case.id) as (case, progress):
            if case.verdict == verdict:
                return Brief.of(case, progress)
            late = f"A later verdict ({verdict.decision}) was ignored: the case was already {case.status}."
            note(case, "verdict", late)
        return Brief.of(case, progress, late)

    @step
    def resolve_case(self, request: Step) -> Brief:

        project = self.project(self.store.load(request.case_id)[0])
        with self.store.edit(request.case_id) as (case, progress):
            if case.status in OPEN:
                case.status = "resolved"
                update_incident(open_catalog(self.settings, self.store), project, case)
                note(case, "resolution", f"Case {case.id} is resolved: its checks pass again.")
        return Brief.of(case, progress)

    def _decide(self, case: Case, verdict: Verdict) -> None:

        project = self.project(case)
        catalog = open_catalog(self.settings, self.store)
        suites = self._suites(case, verdict, project)
        # The verdict, its promotions and the embedded catalog commit together or not at all.
        with self.store.edit(case.id) as (case, _):
            if case.status != "awaiting_verdict":
                return
            case.verdict = verdict
            if verdict.decision == "dismiss":
                case.status = "dismissed"
                note(case, "verdict", f"Dismissed by {verdict.by}. {verdict.reason}".strip())
            else:
                case.status = "acknowledged"
                case.promoted = [self._promote(catalog, project, case, *suite) for suite in suites]
                promoted = count(len(case.promoted), "invariant")
                note(case, "verdict", f"Acknowledged by {verdict.by}; promoted {promoted}.")
            update_incident(catalog, project, case)

    def _suites(self, case: Case, verdict: Verdict, project: Project) -> list[tuple[Invariant, str]]:
        rules = chosen_invariants(case, verdict)
        if verdict.invariants is None:
            # A rule that was retired as noisy comes back only when it is asked for by id.
            retired = {p.invariant.id for p in self.store.promotions(active_only=False) if p.retired_at}
            rules = [rule for rule in rules if rule.id not in retired]
        return [(rule, build_suite(rule, project)) for rule in rules]

    def _promote(self, catalog: Catalog, project: Project, case: Case, rule: Invariant, suite: str) -> str:

        for promotion in self.store.promotions(active_only=True):
            if (promotion.invariant.id, promotion.suite) == (rule.id, suite):
                return promotion.urn
        urn = register(catalog, project, rule, case.id)
        self.store.put_promotion(Promotion(urn=urn, case_id=case.id, invariant=rule, suite=suite))
        return urn
