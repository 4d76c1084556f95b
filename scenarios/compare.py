"""Holds what Rootcase found against what a scenario expects."""

from collections.abc import Sequence

from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Finding
from rootcase.cases.wording import count
from rootcase.scenarios.catalog import ExpectedAlarm, ExpectedCause, Patrol, Scenario
from rootcase.warehouse.demo.builder import name_of


def differences(scenario: Scenario, incidents: Sequence[Case | Finding]) -> list[str]:
    """One sentence for each way in which the incidents miss the expectation. Empty when they meet it."""
    if scenario.patrol:
        cases = [incident for incident in incidents if isinstance(incident, Case)]
        return _of_patrol(scenario.patrol, cases) + _unreached(scenario, cases)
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
    return problems + _unreached(scenario, incidents)


def _of_patrol(patrol: Patrol, cases: Sequence[Case]) -> list[str]:
    problems = []
    if len(cases) != len(patrol.alarms):
        problems.append(f"Expected {count(len(patrol.alarms), 'incident')}, found {len(cases)}.")
    expected = {_ringing(alarm) for alarm in patrol.alarms}
    found = {_ringing(alarm) for case in cases for alarm in case.alarms}
    proposed = {proposal.kind for case in cases for proposal in case.proposals}
    return [
        *problems,
        *(f"Missed the alarm: {alarm}." for alarm in sorted(expected - found)),
        *(f"Raised an alarm that was not expected: {alarm}." for alarm in sorted(found - expected)),
        *(f"The blast radius holds {asset}." for asset in patrol.spared if asset in _reached(cases)),
        *(f"No incident proposes a {kind}." for kind in patrol.proposals if kind not in proposed),
    ]


def _reached(incidents: Sequence[Case | Finding]) -> set[str]:
    contexts = [incident.context for incident in incidents if isinstance(incident, Case) and incident.context]
    return {asset.id for context in contexts for asset in context.blast_radius}


def _unreached(scenario: Scenario, incidents: Sequence[Case | Finding]) -> list[str]:
    reached = _reached(incidents)
    return [f"The blast radius lacks {asset}." for asset in scenario.affected if asset not in reached]


def _ringing(alarm: Alarm | ExpectedAlarm) -> str:
    return f"{alarm.detector} in {alarm.origin}" + (f", column {alarm.column}" if alarm.column else "")


def _describe(cause: Cause | ExpectedCause) -> str:
    column = f", column {cause.column}" if cause.column else ""
    return f"{cause.kind} in {cause.asset}{column} ({cause.grade})"
