"""Turn a proposal down."""

from rootcase.starter.cli.decisions import decide_on_proposal
from rootcase.starter.cli.definition import By, ProposalId, Reason, command
from rootcase.starter.cli.invocation import Invocation


@command(needs_dbt=False)
def main(run: Invocation, proposal: ProposalId, reason: Reason = "", by: By = None) -> int:
    return decide_on_proposal(run, proposal, "reject", by, reason)
