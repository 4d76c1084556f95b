"""Sends a verdict, or a decision on a proposal, and prints what came of it."""

from collections.abc import Sequence
from typing import Literal

from rootcase.cases import wording
from rootcase.cases.models.proposal import too_late
from rootcase.errors import UserError
from rootcase.starter import incident_json
from rootcase.starter.actions import agrees
from rootcase.starter.cli.invocation import COULD_NOT, FAILING, WELL, Invocation
from rootcase.starter.cli.output.proposals import write_proposals
from rootcase.starter.cli.output.writeup import next_commands, write_verdict


def give_verdict(
    run: Invocation,
    case_id: str,
    decision: Literal["acknowledge", "dismiss"],
    *,
    by: str | None = None,
    reason: str = "",
    invariants: Sequence[str] | None = None,
) -> int:
    case_id = run.actions.case(case_id).id
    case, won = run.working_actions().decide(case_id, decision, by=by, reason=reason, invariants=invariants)
    result = incident_json.incident(case) | {"verdict_won": won}
    if not agrees(case, decision):
        run.out.answer(result | {"error": wording.too_late(case)})
        run.out.error(wording.too_late(case))
        return COULD_NOT
    if not won:
        run.out.note(wording.too_late(case))
    run.out.answer(result)
    with run.out.page() as page:
        write_verdict(page, case)
        next_commands(page, case, run.spell)
    return WELL


def decide_on_proposal(
    run: Invocation, typed: str, decision: Literal["approve", "reject"], by: str | None, reason: str
) -> int:
    start = typed.strip().lower()
    cases = run.actions.cases()
    found = [(case, p) for case in cases for p in case.proposals if start and p.id.startswith(start)]
    if not found:
        raise UserError(f"There is no proposal {typed[:80]!r}.", "`rootcase proposals` lists the ids.")
    if len(found) > 1:
        raise UserError(f"Several proposals' ids start with {start!r}.", "Type more of the id.")
    [(case, proposal)] = found
    proposal, won = run.working_actions().answer(case.id, proposal.id, decision, by=by, reason=reason)

    result = proposal.model_dump(mode="json") | {"case_id": case.id, "decision_won": won}
    problem = None
    if proposal.status == "withdrawn" or (proposal.status == "rejected") != (decision == "reject"):
        problem = too_late(proposal)
    elif proposal.status in ("failed", "unknown"):
        problem = proposal.outcome
    elif not won:
        run.out.note(too_late(proposal))
    run.out.answer(result | ({"error": problem} if problem else {}))
    with run.out.page() as page:
        write_proposals(page, [proposal], f"Case {case.id}")
    if problem:
        run.out.error(problem)
        return COULD_NOT
    return FAILING if proposal.kind == "remedy" and proposal.passes is False else WELL
