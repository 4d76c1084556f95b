"""One case, as an engineer would write it up."""

from collections import Counter
from collections.abc import Callable

from rich.filesize import decimal

from rootcase.cases.memory_wording import lessons, recalled
from rootcase.cases.models.case import AssetContext, Case
from rootcase.cases.models.finding import Cause, CodeChange, Evidence, Replay, RuledOut
from rootcase.cases.models.remedy import Remedy
from rootcase.cases.wording import (
    CODE_FOLLOWS,
    NOTHING_TO_PROMOTE,
    count,
    decided,
    failing,
    kind_name,
    label,
    listed,
    origin,
    sentence,
)
from rootcase.connectors.llm.template import AUTHOR as TEMPLATE
from rootcase.starter.cli.output.investigator import write_steps
from rootcase.starter.cli.output.page import Page
from rootcase.starter.cli.output.proposals import write_proposals
from rootcase.starter.cli.output.slices import write_trace

MAX_LISTED = 6
MAX_DIFF_LINES = 40

GRADE_STYLES = {"proven": "bold green", "verified": "bold yellow", "unexplained": "bold red"}
_GRADES = {
    "proven": "the failure replays, and goes away once the cause is undone",
    "verified": "the change is measured, but no repair is proven",
    "unexplained": "nothing that was tested accounts for the failure",
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def write_up(page: Page, case: Case) -> None:
    page.heading(f"Case {case.id}: {case.status.replace('_', ' ')}", "bold underline")
    _checks(page, case)
    if case.recurrence_of:
        page.field("Recurs", f"first seen as case {case.recurrence_of}")
    if case.diagnosis is None and not case.causes:
        page.heading("No finding yet")
        page.say("The investigation has not finished. `rootcase investigate` takes it up again.")
        return
    _finding(page, case)
    for number, cause in enumerate(case.causes, start=1):
        title = "Cause" if len(case.causes) == 1 else f"Cause {number} of {len(case.causes)} ({cause.grade})"
        page.heading(f"{title}: {kind_name(cause)}")
        _cause(page, case, cause)
    _threats(page, case)
    _memory(page, case)
    write_trace(page, case)
    _ruled_out(page, case.ruled_out)
    write_steps(page, case.steps)
    _limits(page, case.limits)
    _affected(page, case)
    if case.diagnosis and case.status != "resolved":
        page.heading("Next step")
        page.say(case.diagnosis.next_step)
    write_remedies(page, "Remedies", [] if case.status == "resolved" else case.remedies)
    write_proposals(page, case.proposals)
    write_verdict(page, case)
    _provenance(page, case)


def next_commands(page: Page, case: Case, spell: Callable[[str], str]) -> None:
    """`spell` turns a command into the whole line that the user would type."""
    commands = []
    if case.status == "awaiting_verdict":
        commands += [(f"ack {case.id}", "agree with the finding"), (f"dismiss {case.id}", "close the case")]
    if case.status == "acknowledged" and case.alarms:
        commands.append(("patrol", "once the fault is gone, resolves the case"))
    elif case.status == "acknowledged" and not case.from_metadata:
        commands.append(("investigate", "once dbt passes, resolves the case"))
    if case.status != "resolved" and any(remedy.is_fix for remedy in case.remedies):
        commands.append((f"fix {case.id}", "print the tested patch"))
    if waiting := [proposal.id for proposal in case.proposals if proposal.status == "pending"]:
        commands.append((f"approve {waiting[0]}", "apply a proposal, or `reject` it"))
    if case.promoted:
        commands.append(("validate", "run the promoted assertions"))
    if not case.from_metadata:
        commands.append((f"show {case.id} --sql", "every query, to run again"))
    if not commands:
        return
    page.heading("Commands")
    lines = [(f"  {spell(command)}", purpose) for command, purpose in commands]
    column = max(len(line) for line, _ in lines)
    fits = column + 4 + max(len(purpose) for _, purpose in lines) <= page.width
    for line, purpose in lines:
        page.verbatim(f"{line:<{column}}  # {purpose}" if fits else line, "cyan")


def write_remedies(page: Page, heading: str, remedies: list[Remedy]) -> None:
    if remedies:
        page.heading(heading)
    for remedy in remedies:
        page.hang("  - ", f"{remedy.title} [{remedy.id}]", "bold")
        page.say(remedy.detail, indent=4)
        if remedy.rank:
            page.say(f"Rank {remedy.rank}. {remedy.rank_reason}", "dim", indent=4)
        for replay in remedy.replays[:MAX_LISTED]:
            page.say(f"Replayed {label(replay.check)}: {_before_and_after(replay)}", "green", indent=4)
        for effect in remedy.effects:
            page.say(f"Also changes: {effect}", "yellow", indent=4)
        if remedy.sql:
            page.verbatim(f"    {remedy.sql}", "cyan")
        if remedy.command:
            page.verbatim(f"    {remedy.command}", "cyan")


def _checks(page: Page, case: Case) -> None:
    evidence = {found.check: found for found in case.evidence}
    for number, check in enumerate(case.checks[:MAX_LISTED]):
        failure = _failure(evidence.get(check.id), check.message)
        page.field("" if number else "Failed", f"{check.name}{failure}")
    if len(case.checks) > MAX_LISTED:
        page.field("", f"and {len(case.checks) - MAX_LISTED:,} more")


def _threats(page: Page, case: Case) -> None:
    if not case.alarms:
        return
    page.heading(f"Patrol: {case.severity} severity")
    told = {cause.summary for cause in case.causes}
    for alarm in case.alarms:
        if alarm.summary not in told:
            page.say(alarm.summary)
    for reach in case.threatened:
        page.field("Model", f"{reach.name or label(reach.model)}. {reach.evidence}".strip())


def _failure(evidence: Evidence | None, message: str) -> str:
    if evidence and evidence.failing_rows:
        return f", on {count(evidence.failing_rows, 'row')}"
    detail = (evidence.error if evidence else None) or message
    return f": {detail[:300]}" if detail else ""


def _finding(page: Page, case: Case) -> None:
    page.heading(f"{case.grade.upper()}: {_GRADES[case.grade]}", GRADE_STYLES[case.grade])
    diagnosis = case.diagnosis
    # The template says in prose what the sections below lay out, so only a model's prose adds to them.
    if diagnosis and (diagnosis.author != TEMPLATE or not case.causes):
        page.say(f"{diagnosis.root_cause} {diagnosis.mechanism}")
    else:
        for cause in case.causes:
            page.say(cause.summary)


def _cause(page: Page, case: Case, cause: Cause) -> None:
    names = {check.id: check.name for check in case.checks}
    column = f", column {cause.column}" if cause.column else ""
    page.field("Origin", f"{label(cause.asset)}{column}", "bold")
    if cause.rows is not None:
        share = "" if cause.share is None else f", accounting for {cause.share:.0%} of the failing rows"
        page.field("Rows", f"{cause.rows:,}{share}")
    page.field("Where", cause.where)
    page.field("History", cause.history)
    page.field("Witness", cause.witness)
    if cause.assumption:
        page.field("Assumed", f"{sentence(cause.assumption)} {CODE_FOLLOWS}")
    for number, rule in enumerate(cause.invariants):
        page.field("" if number else "Breaks", f"{rule.statement.rstrip('.')} ({rule.basis}). {rule.meaning}")
    if len(cause.path) > 1:
        page.field("Path", " -> ".join(names.get(asset, label(asset)) for asset in cause.path))
    page.field("Replay", cause.repair)
    for replay in cause.replays[:MAX_LISTED]:
        name = names.get(replay.check, label(replay.check))
        page.field("", f"{name}: {_before_and_after(replay)}", "green" if replay.passes else "yellow")
    page.field("Caveat", cause.caveat)
    if cause.change:
        _change(page, cause.change)


def _before_and_after(replay: Replay) -> str:
    return f"{failing(replay.before)} -> {'passes' if replay.passes else failing(replay.after)}"


def _change(page: Page, change: CodeChange) -> None:
    commit = f", commit {change.commit[:10]}" if change.commit else ""
    author = f" by {change.author}" if change.author else ""
    page.field("Change", f"{change.path}{commit}{author}, compared with {change.compared_with}")
    write_diff(page, change.diff)


def write_diff(page: Page, diff: str) -> None:
    lines = diff.splitlines()
    for line in lines[:MAX_DIFF_LINES]:
        page.code(line, _DIFF_STYLES.get(line[:1], ""))
    if len(lines) > MAX_DIFF_LINES:
        page.code(f"and {count(len(lines) - MAX_DIFF_LINES, 'more line')}, in --json", "dim")


def _memory(page: Page, case: Case) -> None:
    if case.recalls or case.memory_notes:
        page.heading("Memory")
    for recall in case.recalls:
        page.bullet(recalled(recall))
        for lesson in lessons(recall):
            page.say(lesson, indent=4)
        page.verbatim(f"    {recall.source}", "dim")
    for text in case.memory_notes:
        page.bullet(text)


def _ruled_out(page: Page, suspects: list[RuledOut]) -> None:
    if not suspects:
        return
    # Each asset gets a line before any gets a second.
    seen: Counter[str] = Counter()
    ranked: dict[tuple[str, str], int] = {}
    for suspect in suspects:
        named = "" if label(suspect.asset) in suspect.suspicion else f"{origin(suspect)}: "
        seen[suspect.asset] += 1
        ranked.setdefault((f"{named}{suspect.suspicion.rstrip('.')}.", suspect.reason), seen[suspect.asset])
    by_reason: dict[str, list[str]] = {}
    for suspicion, reason in sorted(ranked, key=ranked.__getitem__)[:MAX_LISTED]:
        by_reason.setdefault(reason, []).append(suspicion)
    page.heading("Ruled out as the cause")
    for reason, suspicions in by_reason.items():
        if len(suspicions) == 1:
            page.bullet(f"{suspicions[0]} {reason}")
            continue
        for suspicion in suspicions:
            page.bullet(suspicion)
        page.say(f"For each of these {len(suspicions)}: {reason}", "dim", indent=4)
    if len(ranked) > MAX_LISTED:
        page.bullet(f"{len(ranked) - MAX_LISTED:,} more, in --json.")


def _limits(page: Page, limits: list[str]) -> None:
    if limits:
        page.heading("Limits")
    for limit in limits[:MAX_LISTED]:
        page.bullet(limit)
    if len(limits) > MAX_LISTED:
        page.bullet(f"{len(limits) - MAX_LISTED:,} more, in --json.")


def _affected(page: Page, case: Case) -> None:
    context = case.context
    if context is None:
        return
    page.heading("Who is affected")
    if case.diagnosis and case.diagnosis.author != TEMPLATE:
        page.say(case.diagnosis.impact)
    exposures = [_owned(asset) for asset in context.blast_radius if asset.type == "exposure"]
    dashboards = [_owned(asset) for asset in context.blast_radius if asset.type == "dashboard"]
    others = [asset.name for asset in context.blast_radius if asset.type not in ("exposure", "dashboard")]
    terms = dict.fromkeys(term for asset in (*context.origins, *context.blast_radius) for term in asset.terms)
    page.field("Exposures", listed(exposures, 8))
    page.field("Dashboards", listed(dashboards, 8))
    page.field("Assets", listed(others, 8))
    page.field("Terms", listed(list(terms), 8))
    page.field("Owners", listed(context.owners, 8))
    if context.degraded:
        page.field("Partial", context.degraded, "yellow")
    elif not context.blast_radius:
        page.say("The catalog shows nothing downstream.")


def _owned(asset: AssetContext) -> str:
    return f"{asset.name} ({', '.join(asset.owners)})" if asset.owners else asset.name


def write_verdict(page: Page, case: Case) -> None:
    if case.verdict:
        subject = f"is muted: case {case.muted_by} was" if case.muted_by else "was"
        page.heading(f"Case {case.id} {subject} {decided(case.verdict)}")
        page.field("Reason", case.verdict.reason)
        if case.data_may_be_right and case.verdict.decision == "acknowledge" and not case.promoted:
            page.say(f"{NOTHING_TO_PROMOTE} The case is resolved once its checks pass.")
        else:
            page.say(f"{count(len(case.promoted), 'assertion')} promoted{':' if case.promoted else '.'}")
        for urn in case.promoted:
            page.verbatim(f"  {urn}")
        _pending(page, case)
    elif case.status == "awaiting_verdict" and case.data_may_be_right:
        page.heading("An acknowledgement promotes nothing")
        page.say(NOTHING_TO_PROMOTE)
    elif case.status == "awaiting_verdict" and case.promotable:
        page.heading("An acknowledgement promotes")
        for rule in case.promotable:
            page.hang(f"  {rule.id}  ", rule.statement)


def _provenance(page: Page, case: Case) -> None:
    cost = case.cost
    queries = count(cost.warehouse_queries, "warehouse query")
    queries += f" that read {decimal(cost.warehouse_bytes)}" if cost.warehouse_bytes else ""
    sentences = [f"{queries}, {count(cost.llm_calls, 'LLM call')}, {cost.seconds:.1f} s."]
    if cost.input_tokens:
        spent = [f"{cost.input_tokens:,} tokens in", f"{cost.output_tokens:,} out"]
        if cost.usd or not cost.unpriced_calls:
            spent.append(f"${cost.usd:.4f}")
        if cost.unpriced_calls:
            spent.append(f"{count(cost.unpriced_calls, 'call')} with no price set")
        sentences.append(f"{', '.join(spent)}.")
    if case.diagnosis:
        sentences += [f"Diagnosis by {case.diagnosis.author}.", case.diagnosis.fallback_reason or ""]
    if cost.write_backs:
        sentences.append(f"{count(cost.write_backs, 'write-back')} to the catalog.")
    if case.incident_urn is None and not (case.pending or case.muted_by):
        sentences.append("Not yet filed in the catalog.")
    page.gap()
    page.say(" ".join(filter(None, sentences)), "dim", indent=0)
    if case.incident_urn:
        page.verbatim(f"Filed as {case.incident_urn}", "dim")
    if case.postmortem_urn:
        page.verbatim(f"Post-mortem: {case.postmortem_urn}", "dim")
    if not case.verdict:
        _pending(page, case)


def _pending(page: Page, case: Case) -> None:
    for refusal in case.refusals:
        page.say(
            f"Degraded: the catalog does not get the full write-up. {refusal.reason}", "yellow", indent=0
        )
    for destination, reason in case.pending.items():
        page.say(f"Write-back to the {destination} is pending. {reason}", "yellow", indent=0)
