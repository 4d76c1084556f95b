"""Print a case's tested patch as a diff. No file is changed."""

from typing import Annotated

import typer

from rootcase.activities.intake.warehouses import require_its_warehouse
from rootcase.activities.privacy.guardrail import open_guarded, with_masked_effects
from rootcase.cases.models.case import Case
from rootcase.cases.models.remedy import Remedy
from rootcase.errors import UserError
from rootcase.proof.baseline.records import Baseline
from rootcase.remedies.editing.files import is_current
from rootcase.remedies.plan import plan_remedies
from rootcase.remedies.ranking import rank_remedies
from rootcase.starter.actions import Actions
from rootcase.starter.cli.definition import CaseId, command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.cli.output.writeup import write_remedies

NO_PATCH = 1


@command(needs_dbt=False)
def main(
    run: Invocation,
    case_id: CaseId,
    wanted: Annotated[
        str | None, typer.Option("--remedy", metavar="ID", help="Print this remedy's patch.")
    ] = None,
) -> int:
    case, out = run.actions.case(case_id), run.out
    remedies = _remedies(run.actions, case)
    chosen = next((each for each in remedies if (each.id == wanted if wanted else each.is_fix)), None)
    if wanted and chosen is None:
        known = ", ".join(remedy.id for remedy in remedies) or "none"
        raise UserError(f"Case {case.id} has no remedy `{wanted}`.", f"Its remedies are: {known}.")
    diff = chosen.patch.diff if chosen and chosen.patch else ""
    listed = [remedy.model_dump(mode="json") for remedy in remedies]
    out.answer({"id": case.id, "remedy": chosen.id if chosen else None, "remedies": listed, "diff": diff})
    with out.aside() as page:
        if chosen and diff:
            write_remedies(page, "This patch", [chosen])
            write_remedies(page, "Other remedies", [remedy for remedy in remedies if remedy is not chosen])
        else:
            why = "" if case.causes else ", since no cause is known"
            page.say(
                f"{wanted} has no patch." if wanted else f"Case {case.id} has no tested patch{why}.", indent=0
            )
            write_remedies(page, "Remedies", remedies)
            for draft in (each for each in remedies if each.kind == "patch_model" and each.patch):
                page.say(f"To print its draft all the same, add --remedy {draft.id}.", indent=0)
    out.exactly(diff)
    return 0 if diff else NO_PATCH


def _remedies(actions: Actions, case: Case) -> list[Remedy]:
    """A case with no fix is planned again too, since its patch may have needed dbt."""
    root, baseline = actions.settings.project_dir, Baseline(actions.store())
    current = all(is_current(root, remedy.patch) for remedy in case.remedies if remedy.patch)
    if current and any(remedy.is_fix for remedy in case.remedies):
        return case.remedies
    patchable = any(cause.replays or cause.invariants or cause.assumption for cause in case.causes)
    if not (actions.settings.has_project and patchable):
        return case.remedies or rank_remedies(actions.store(), case, plan_remedies(None, case, baseline))
    with open_guarded(actions.settings, actions.store(), case.dbt, case=case) as session:
        require_its_warehouse(case, session)
        planned = plan_remedies(session, case, Baseline.of(actions.store(), session), start_dbt=True)
        return rank_remedies(actions.store(), case, with_masked_effects(planned, session))
