"""`rootcase proposals`, `approve` and `reject`."""

from typing import Literal

from rootcase.cases.errors import UserError
from rootcase.cases.proposal import too_late
from rootcase.starter.commands import COULD_NOT, FAILING, WELL, Commands
from rootcase.starter.writeup_actions import write_proposals


def list_proposals(commands: Commands, case_id: str | None) -> None:
    """All of one case's proposals, or else those of any case that wait."""
    commands.needs_dbt = False
    cases = [commands.desk.case(case_id)] if case_id else commands.desk.cases()
    found = {case.id: [p for p in case.proposals if case_id or p.status == "pending"] for case in cases}
    listed = [p.model_dump(mode="json") | {"case_id": id_} for id_, each in found.items() for p in each]
    commands.out.answer({"proposals": listed})
    with commands.out.page() as page:
        if not listed:
            page.say("No proposal waits for approval.", indent=0)
        for id_, proposals in found.items():
            write_proposals(page, proposals, f"Case {id_}")


def decide(
    commands: Commands, typed: str, decision: Literal["approve", "reject"], by: str | None, reason: str
) -> int:
    commands.needs_dbt = False
    start = typed.strip().lower()
    cases = commands.desk.cases()
    found = [(case, p) for case in cases for p in case.proposals if start and p.id.startswith(start)]
    if not found:
        raise UserError(f"There is no proposal {typed[:80]!r}.", "`rootcase proposals` lists the ids.")
    if len(found) > 1:
        raise UserError(f"Several proposals' ids start with {start!r}.", "Type more of the id.")
    [(case, proposal)] = found
    proposal, won = commands.working_desk().answer(case.id, proposal.id, decision, by=by, reason=reason)

    result = proposal.model_dump(mode="json") | {"case_id": case.id, "decision_won": won}
    problem = None
    if proposal.status == "withdrawn" or (proposal.status == "rejected") != (decision == "reject"):
        problem = too_late(proposal)
    elif proposal.status in ("failed", "unknown"):
        problem = proposal.outcome
    elif not won:
        commands.out.note(too_late(proposal))
    commands.out.answer(result | ({"error": problem} if problem else {}))
    with commands.out.page() as page:
        write_proposals(page, [proposal], f"Case {case.id}")
    if problem:
        commands.out.error(problem)
        return COULD_NOT
    return FAILING if proposal.kind == "remedy" and proposal.passes is False else WELL
