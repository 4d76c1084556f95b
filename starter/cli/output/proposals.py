"""A case's proposals and its audit log, on a page."""

from collections.abc import Sequence

from rootcase.cases.models.audit import Action
from rootcase.cases.models.proposal import Proposal
from rootcase.starter.cli.output.page import Page

MAX_ACTIONS = 20
MAX_OUTPUT_LINES = 8


def write_proposals(page: Page, proposals: Sequence[Proposal], title: str = "Proposals") -> None:
    if proposals:
        page.heading(title)
    for proposal in proposals:
        prefix = f"  {proposal.id}  {proposal.status:<9}  "
        page.hang(prefix, proposal.summary)
        if proposal.rank and proposal.status == "pending":
            page.hang(" " * len(prefix), f"Rank {proposal.rank}. {proposal.rank_reason}", "dim")
        by = f"Decided by {proposal.decided_by}." if proposal.decided_by else ""
        if said := " ".join(filter(None, (by, proposal.outcome, proposal.recheck))):
            page.hang(" " * len(prefix), said, "green" if proposal.passes else "")
        for line in proposal.output.splitlines()[-MAX_OUTPUT_LINES:]:
            page.code(line, "dim")


def write_audit(page: Page, actions: Sequence[Action]) -> None:
    if actions:
        page.heading("Audit log (UTC)")
    if len(actions) > MAX_ACTIONS:
        page.say(f"{len(actions) - MAX_ACTIONS:,} earlier, in --json.", "dim")
    for each in actions[-MAX_ACTIONS:]:
        text = f"{each.action} by {each.by}: {each.outcome}. {each.detail}"
        page.hang(f"  {each.at:%Y-%m-%d %H:%M:%S}  ", text, "" if each.outcome == "done" else "yellow")
