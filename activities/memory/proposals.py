"""A proposal that once earned a grade is submitted again, so that a repeat needs no model."""

from contextlib import suppress

from rootcase.activities.memory.recall import Memory
from rootcase.cases.models.finding import Check, Finding, Invariant, Recall
from rootcase.cases.models.investigator import Held
from rootcase.connectors.datahub.postmortems.likeness import SAME_ASSET, SAME_CHECK
from rootcase.proof import proposed
from rootcase.proof.baseline.records import Baseline
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.untrusted import Refused


def resubmit(
    session: Session,
    checks: list[Check],
    declared: list[Invariant],
    baseline: Baseline,
    memory: Memory,
    findings: list[Finding],
) -> list[Finding]:
    """Only for what the search left unexplained, so that a forged document cannot displace its cause."""
    held = Held(findings=findings, checks=[])
    for source, conjecture in memory.proposals if session.pii.known else ():
        stuck = {check for found in held.findings if not found.causes for check in found.checks}
        left = [check for check in checks if check.id in stuck and check.kind != "freshness"]
        if not left:
            break
        with suppress(Refused):
            held.take(proposed.grade(session, left, declared, baseline, conjecture))
        same_asset = memory.likeness[source] in (SAME_CHECK, SAME_ASSET)
        recall = Recall(source=source, same_asset=same_asset, proved=False)
        for found in held.findings:
            if stuck.intersection(found.checks):
                found.recalls = [*(each for each in found.recalls if each.source != source), recall]
    return held.findings
