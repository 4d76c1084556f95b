"""What follows the wait: promotion or dismissal, and at last resolution."""

from typing import TYPE_CHECKING

from rootcase.activities.messages import Brief, Ruling, Step
from rootcase.activities.step import Activities, count, note, step
from rootcase.cases.case import OPEN, Case, Promotion, Verdict
from rootcase.cases.errors import UserError
from rootcase.cases.finding import Invariant
from rootcase.warehouse.dbt.nodes import Project

if TYPE_CHECKING:
    from rootcase.connectors.catalog import Catalog


def chosen_invariants(case: Case, verdict: Verdict) -> list[Invariant]:
    """The invariants that a verdict asks to promote."""
    if verdict.decision == "dismiss":
        return []
    if verdict.invariants is None:
        return case.promotable
    offered = {rule.id: rule for rule in case.promotable}
    if unknown := [id_[:40] for id_ in verdict.invariants if id_ not in offered]:
        raise UserError(
            f"Case {case.id} offers no invariant {', '.join(map(repr, unknown[:5]))}.",
            f"Choose among {', '.join(offered)}." if offered else "It has none to promote.",
        )
    return [offered[id_] for id_ in dict.fromkeys(verdict.invariants)]


class VerdictActivities(Activities):
    @step
    def apply_verdict(self, ruling: Ruling) -> Brief:
        verdict = ruling.verdict
        case, progress = self.store.load(ruling.case_id)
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
        from rootcase.connectors.catalog import open_catalog
        from rootcase.connectors.catalog.writeback import update_incident

        project = self.project(self.store.load(request.case_id)[0])
        with self.store.edit(request.case_id) as (case, progress):
            if case.status in OPEN:
                case.status = "resolved"
                update_incident(open_catalog(self.settings, self.store), project, case)
                note(case, "resolution", f"Case {case.id} is resolved: its checks pass again.")
        return Brief.of(case, progress)

    def _decide(self, case: Case, verdict: Verdict) -> None:
        from rootcase.connectors.catalog import open_catalog
        from rootcase.connectors.catalog.writeback import update_incident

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
        """Built before the store is locked, since GX takes seconds to import."""
        rules = chosen_invariants(case, verdict)
        if verdict.invariants is None:
            # A rule that was retired as noisy comes back only when it is asked for by id.
            retired = {p.invariant.id for p in self.store.promotions(active_only=False) if p.retired_at}
            rules = [rule for rule in rules if rule.id not in retired]
        if not rules:
            return []

        from rootcase.warehouse.expectations import build_suite

        return [(rule, build_suite(rule, project)) for rule in rules]

    def _promote(self, catalog: "Catalog", project: Project, case: Case, rule: Invariant, suite: str) -> str:
        from rootcase.connectors.catalog.assertions import register

        for promotion in self.store.promotions(active_only=True):
            if (promotion.invariant.id, promotion.suite) == (rule.id, suite):
                return promotion.urn
        urn = register(catalog, project, rule, case.id)
        self.store.put_promotion(Promotion(urn=urn, case_id=case.id, invariant=rule, suite=suite))
        return urn
