"""Close a case, and promote nothing."""

from rootcase.starter.cli.decisions import give_verdict
from rootcase.starter.cli.definition import By, CaseId, Reason, command
from rootcase.starter.cli.invocation import Invocation


@command(needs_dbt=False)
def main(run: Invocation, case_id: CaseId, reason: Reason = "", by: By = None) -> int:
    return give_verdict(run, case_id, "dismiss", by=by, reason=reason)
