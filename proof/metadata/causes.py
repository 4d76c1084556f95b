"""From the facts about each check to graded findings."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from rootcase.cases.models.case import now
from rootcase.cases.models.catalog_facts import Facts
from rootcase.cases.models.finding import Cause, Check, Finding, RuledOut
from rootcase.cases.wording import count
from rootcase.proof.grouping import connected
from rootcase.proof.metadata import failed_assertion, failed_job, lost_column, stale_table
from rootcase.proof.metadata.suspect import Suspect, Window

# On one asset, what an earlier detector finds accounts for what a later one does.
DETECTORS = (lost_column.detect, failed_job.detect, stale_table.detect, failed_assertion.detect)
MAX_RULED_OUT = 50
CAVEAT = "This rests on the catalog's metadata alone; nothing was replayed."


def explain(checks: Sequence[tuple[Check, Facts]]) -> list[Finding]:
    """Every check is in exactly one finding, with the others that have the same origin."""
    alone = [_finding(check, facts) for check, facts in checks]
    groups = connected(alone, lambda found: [cause.asset for cause in found.causes] or [None])
    return [_merged(group) for group in groups]


def _finding(check: Check, facts: Facts) -> Finding:
    window = Window.of(facts.results, check.at or now())
    suspects = [suspect for detect in DETECTORS for suspect in detect(facts, window)]
    fitting = [suspect for suspect in suspects if suspect.objection is None]
    judged = [
        replace(suspect, objection=suspect.objection or _symptom(facts, suspect, fitting))
        for suspect in suspects
    ]
    causes = [_cause(check, facts, window, suspect) for suspect in judged if suspect.objection is None]
    ruled_out = [
        RuledOut(asset=facts.id(it.asset), column=it.column, suspicion=it.suspicion, reason=it.objection)
        for it in judged
        if it.objection
    ]
    return Finding(
        checks=[check.id],
        grade="verified" if causes else "unexplained",
        causes=causes,
        ruled_out=ruled_out if causes else ruled_out + _searched(facts),
        limits=facts.limits,
    )


def _symptom(facts: Facts, suspect: Suspect, fitting: list[Suspect]) -> str | None:
    """Of several that fit on one chain, only the most upstream is the origin."""
    for other in fitting:
        if suspect.kind in lost_column.KINDS:
            # Only the loss of a column that it was made from takes a column away, and so with its type.
            read = (
                lost.readers
                for lost in facts.lost
                if (lost.asset, lost.column) == (other.asset, other.column)
            )
            explains = other.kind in lost_column.KINDS and suspect.asset in next(read, ())
            explains = explains and (other.kind == lost_column.RETYPED) == (
                suspect.kind == lost_column.RETYPED
            )
            explains = explains and not _route(facts, suspect.asset, [other.asset])
        elif other.asset == suspect.asset:
            first = next(each for each in fitting if each.asset == suspect.asset)
            explains = other is first and other is not suspect
        else:
            above = _route(facts, other.asset, [suspect.asset])
            explains = bool(above) and not _route(facts, suspect.asset, [other.asset])
        if explains:
            return f"It fits, but it follows from {other.suspicion}."
    return None


def _route(facts: Facts, origin: str, ends: list[str]) -> list[str]:
    """The shortest way down from the origin, along the column path where there is one."""
    for allowed in (facts.column_path, facts.parents):
        routes = {end: [end] for end in ends}
        pending = deque(ends)
        while pending and origin not in routes:
            asset = pending.popleft()
            for parent in facts.parents.get(asset, ()):
                if parent in allowed and parent not in routes:
                    routes[parent] = [parent, *routes[asset]]
                    pending.append(parent)
        if origin in routes:
            return routes[origin]
    return []


def _cause(check: Check, facts: Facts, window: Window, suspect: Suspect) -> Cause:
    asset = facts.ids.get(suspect.asset) or suspect.urn or suspect.asset
    below = [facts.id(each) for each in _route(facts, suspect.asset, facts.checked)[1:]]
    own_time = check.kind == "schema" or (check.kind == "run" and not below)
    return Cause(
        asset=asset,
        column=suspect.column,
        kind=suspect.kind,
        grade="verified",
        summary=suspect.summary,
        history=suspect.history if own_time else f"{suspect.history} {window.story}",
        next_step=suspect.next_step,
        path=list(dict.fromkeys([asset, *below, check.id])),
        assertion=suspect.assertion,
        caveat=CAVEAT,
    )


def _searched(facts: Facts) -> list[RuledOut]:
    """What was looked at, since finding nothing says little when the catalog holds little."""
    if len(facts.parents) <= len(facts.checked):
        return []  # With nothing upstream, nothing was ruled out.
    results = sum(bool(assertion.results) for assertion in facts.assertions)
    return [
        RuledOut(
            asset=facts.id(asset),
            suspicion="a failed assertion, a failed job, a stale table or a lost or retyped column upstream",
            reason=f"None fits, among {count(len(facts.parents) - len(facts.checked), 'upstream asset')} "
            f"with {count(results, 'assertion')} that ran, {count(len(facts.runs), 'job')} that ran "
            f"and {count(len(facts.activity), 'SLA')}.",
        )
        for asset in facts.checked[:1]
    ]


def _merged(group: list[Finding]) -> Finding:
    causes = {cause.key: cause for found in reversed(group) for cause in found.causes}
    named = {(cause.asset, cause.column) for cause in causes.values() if cause.column}
    ruled_out = {
        (it.asset, it.suspicion): it
        for found in group
        for it in found.ruled_out
        if len(group) == 1 or (it.asset, it.column) not in named
    }
    limits = list(dict.fromkeys(limit for found in group for limit in found.limits))
    if len(ruled_out) > MAX_RULED_OUT:
        limits.append(
            f"{count(len(ruled_out) - MAX_RULED_OUT, 'more suspicion')} that were ruled out are not listed."
        )
    return Finding(
        checks=[check for found in group for check in found.checks],
        grade=group[0].grade,
        causes=sorted(causes.values(), key=lambda cause: cause.key),
        ruled_out=list(ruled_out.values())[:MAX_RULED_OUT],
        limits=limits,
    )
