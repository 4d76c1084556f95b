"""Holds what Rootcase found against what a scenario expects."""

from collections.abc import Sequence

from rootcase.cases.case import Case
from rootcase.cases.finding import Cause, Finding
from rootcase.scenarios.catalog import ExpectedCause, Scenario
from rootcase.warehouse.demo.builder import name_of


def differences(scenario: Scenario, incidents: Sequence[Case | Finding]) -> list[str]:
    """One sentence for each way in which the incidents miss the expectation. Empty when they meet it."""
    problems = []
    wanted = 1 if scenario.check or scenario.catalog else 0
    if len(incidents) != wanted:
        problems.append(f"Expected {'one' if wanted else 'no'} incident, found {len(incidents)}.")
    checks = {
        name_of(check if isinstance(check, str) else check.id)
        for incident in incidents
        for check in incident.checks
    }
    if scenario.check is not None and scenario.check not in checks:
        problems.append(f"No incident holds the check {scenario.check}.")
    expected = {_describe(cause) for cause in scenario.causes}
    found = {_describe(cause) for incident in incidents for cause in incident.causes}
    problems += [f"Missed the cause: {cause}." for cause in sorted(expected - found)]
    problems += [f"Named a cause that was not expected: {cause}." for cause in sorted(found - expected)]
    contexts = [incident.context for incident in incidents if isinstance(incident, Case) and incident.context]
    reached = {asset.id for context in contexts for asset in context.blast_radius}
    return problems + [
        f"The blast radius lacks {asset}." for asset in scenario.affected if asset not in reached
    ]


def _describe(cause: Cause | ExpectedCause) -> str:
    column = f", column {cause.column}" if cause.column else ""
    return f"{cause.kind} in {cause.asset}{column} ({cause.grade})"
