"""Between verification and the claim: a model looks for what the engine could not explain."""

from rootcase.activities.intake.dbt_options import restored
from rootcase.activities.intake.reported_checks import Access
from rootcase.activities.messages import Move, Turn
from rootcase.activities.privacy.guardrail import open_guarded
from rootcase.activities.step import Activities, step
from rootcase.cases.models.case import OPEN, Case
from rootcase.cases.models.finding import Finding
from rootcase.cases.models.investigator import Held
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.llm.providers import configured


def to_hold(
    settings: Settings, store: Store, case: Case, access: Access, found: list[Finding]
) -> Held | None:
    """None when there is nothing for the investigator to do."""
    if not (settings.investigator.enabled and configured(settings.llm)):
        return None
    if not (access.session and access.session.pii.known):
        return None
    unexplained = {check for finding in found if not finding.causes for check in finding.checks}
    unexplained -= {evidence.check for evidence in case.evidence if evidence.passes}
    # A check that keeps failing joins its open case on every run, and is not paid for each time.
    for other in store.list(OPEN) if unexplained else ():
        if other.id != case.id and (other.steps or other.causes):
            unexplained -= {*(check.id for check in other.checks), *other.promoted}
    for other in store.claimants(unexplained):
        if other.steps and other.status == "dismissed":
            unexplained -= {check.id for check in other.checks}
    checks = [c.id for c in case.checks if c.id in unexplained and c.kind != "freshness" and access.runs(c)]
    return Held(findings=found, checks=checks) if checks else None


class InvestigatorActivities(Activities):
    @step
    def investigator_think(self, turn: Turn) -> Move:
        from rootcase.activities.investigator.turns import think

        chosen = think(self.settings, self.store, turn.case_id, turn.number)
        return Move(chosen.tool or "", done=bool(chosen.outcome))

    @step
    def investigator_act(self, turn: Turn) -> None:
        from rootcase.activities.investigator.turns import act

        case, _ = self.store.load(turn.case_id)
        if not case.steps[turn.number - 1].outcome:
            # The warehouse is open only for the call, so dbt is never locked out while a model thinks.
            options = restored(case.dbt, self.settings.project_dir)
            with open_guarded(self.settings, self.store, options, case=case) as session:
                act(session, self.store, case.id, turn.number)
