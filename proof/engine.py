"""From failing checks to graded findings: by a remembered recipe, or else by the whole search."""

from collections.abc import Sequence
from contextlib import suppress

from rootcase.cases.finding import Check, Finding, Invariant, Recall
from rootcase.cases.recipe import Recipe
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.investigation import Investigation
from rootcase.proof.recall import MAX_RECIPES, Memory
from rootcase.proof.rounds import ROUNDS
from rootcase.warehouse.session import Session

MAX_UNTESTED = 5


def verify(
    session: Session,
    checks: list[Check],
    declared: list[Invariant],
    baseline: Baseline,
    recipes: Sequence[Recipe] = (),
) -> list[Finding]:
    """Every check is in exactly one finding, with the others that share a cause.

    Recipes are tried in the order given, and each finding says how that went.
    """
    inquiry, log = Inquiry(session, checks, declared, baseline), session.warehouse.log
    memory = Memory(inquiry)
    findings: list[Finding] = []
    recalls = []
    for recipe in recipes[:MAX_RECIPES]:
        asked = len(log)
        with suppress(BudgetSpentError):  # The search that follows says so.
            findings = found.findings() if (found := memory.follow(recipe)) else []
        spent = len(log) - asked
        proved = bool(findings) and not any(c.caveat and c.replays for f in findings for c in f.causes)
        recalls.append(
            Recall(
                source=recipe.source,
                same_asset=recipe.same_asset,
                proved=proved,
                verified=bool(findings) and not proved,
                queries=spent,
            )
        )
        if findings:
            break
    return [finding.model_copy(update={"recalls": recalls}) for finding in findings or _search(inquiry)]


def _search(inquiry: Inquiry) -> list[Finding]:
    investigation = Investigation(inquiry)
    try:
        for each in ROUNDS:
            if not investigation.settled:
                investigation.propose(each)
                investigation.explain(thoroughly=each is ROUNDS[-1])
    except BudgetSpentError as budget:
        inquiry.limit(f"The search stopped early: it used its {budget}.")
        for hypothesis in investigation.untested[:MAX_UNTESTED]:
            inquiry.limit(inquiry.session.pii.mask_sql(f"Found, but not tested: {hypothesis.clause}."))
    return investigation.findings()
