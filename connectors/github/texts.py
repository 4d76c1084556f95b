"""What an issue, its comments and a pull request say. Each body is a list of blocks."""

from collections.abc import Iterator

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Replay
from rootcase.cases.models.remedy import Remedy
from rootcase.cases.wording import (
    CODE_FOLLOWS,
    count,
    failing,
    kind_name,
    label,
    listed,
    observed,
    origin,
    traced,
)
from rootcase.connectors.github.markdown import block, code, name, prose, without_closing_keywords

MAX_LISTED = 20
_GRADES = {
    "proven": "The failure replays, and goes away once this cause is undone.",
    "verified": "The change is measured, but no repair is proven.",
}


def issue_title(cause: Cause) -> str:
    return f"{_kind(cause).capitalize()} in {name(origin(cause))}"


def pull_title(cause: Cause, remedy: Remedy) -> str:
    verb = "Allow for" if cause.assumption else "Contain" if remedy.contains_only else "Fix"
    return f"{verb} {_kind(cause)} in {name(origin(cause))}"


def finding(case: Case, cause: Cause) -> Iterator[str]:
    yield _field("Cause", cause.summary)
    yield f"**Grade:** {cause.grade}. {_GRADES[cause.grade]} {prose(cause.caveat)}".rstrip()
    yield f"**Origin:** {code(origin(cause))}" + (f", {count(cause.rows, 'row')}" if cause.rows else "")
    yield f"**Where:** {code(cause.where)}" if cause.where else ""
    yield _field("History", cause.history)
    yield from _grounds(cause)
    yield from (_field("Breaks", rule.statement) for rule in cause.invariants[:MAX_LISTED])
    yield _field("Next step", cause.next_step)
    yield "### Failed checks"
    counts = {found.check: found.failing_rows for found in case.evidence}
    yield from _bullets(
        [
            code(check.name) + (f", on {count(rows, 'row')}" if (rows := counts.get(check.id)) else "")
            for check in case.checks
        ]
    )
    if case.slices:
        yield "### The failing rows come from"
        yield from _bullets([prose(each) for each in dict.fromkeys(map(traced, case.slices))])
    if cause.replays:
        yield "### Replay"
        yield _field("Repair", cause.repair or "")
        yield from _replays(case, cause.replays)
    if cause.change:
        yield f"### The change to {code(cause.change.path)}"
        yield block(cause.change.diff, "diff")
    if case.changes:
        yield "### Changed, and not ruled out"
        yield from _bullets([prose(observed(change)) for change in case.changes])
    if remedies := [remedy for remedy in case.remedies if remedy.cause == cause.key]:
        yield "### Remedies"
        yield from _bullets([_remedy(remedy) for remedy in remedies])
        for remedy in remedies:
            if remedy.sql:
                yield from (prose(remedy.detail), block(remedy.sql, "sql"))
            elif remedy.patch and remedy.kind == "patch_model" and not remedy.is_fix:
                yield f"{code(f'rootcase fix {case.id} --remedy {remedy.id}')} prints the untested patch."
    if models := case.threatened:
        yield "### Models at risk"
        yield from _bullets([f"{code(each.name or each.model)}: {prose(each.evidence)}" for each in models])
    if case.context and (case.context.blast_radius or case.context.owners):
        assets = sorted(
            case.context.blast_radius, key=lambda each: each.type not in ("exposure", "dashboard")
        )
        yield "### Who is affected"
        yield _names("Downstream", [asset.name for asset in assets])
        yield _names("Owners", case.context.owners)
    yield f"{code(f'rootcase show {case.id}')} has the evidence and every query."


def recurrence(case: Case, cause: Cause) -> Iterator[str]:
    yield f"This cause is back, as case {code(case.id)}, opened {case.opened_at:%Y-%m-%d %H:%M %Z}."
    yield from finding(case, cause)


def update(case: Case, cause: Cause) -> Iterator[str]:
    yield f"Case {code(case.id)} failed again, and has changed."
    yield from finding(case, cause)


def closing(case: Case, drafted: bool) -> Iterator[str]:
    if case.status == "dismissed" and case.verdict:
        yield f"Case {code(case.id)} was dismissed by {code(case.verdict.by)}."
        yield _field("Reason", case.verdict.reason)
    else:
        yield f"Case {code(case.id)} is {case.status}."
    if drafted:
        yield "If its pull request is still open and no longer needed, close it."


def pull(case: Case, cause: Cause, remedy: Remedy, issue: int) -> Iterator[str]:
    blocks = [
        f"A tested patch for #{issue}, from case {code(case.id)}.",
        _field("Patch", f"{remedy.title.rstrip('.')}. {remedy.detail}"),
        _field("Cause", cause.summary),
        *_grounds(cause),
        "**This is a workaround.** The source's owner still has to correct it."
        if remedy.contains_only
        else "",
        "### Replay",
        *_replays(case, remedy.replays),
        "The patch broke no other check in the replay. Rootcase has not run dbt on it, and never merges.",
        *_effects(remedy),
        f"**After merging:** {code(remedy.command)}" if remedy.command else "",
    ]
    return map(without_closing_keywords, blocks)


def no_pull(case: Case, remedy: Remedy | None, reason: str) -> Iterator[str]:
    yield f"No pull request was opened for the tested patch. {reason}"
    yield f"{code(f'rootcase fix {case.id}')} prints the patch."
    if remedy and remedy.patch:
        yield block(remedy.patch.diff, "diff")
        yield from _replays(case, remedy.replays)
        yield from _effects(remedy)


def _kind(cause: Cause) -> str:
    return name(kind_name(cause)).replace("_", " ")


def _grounds(cause: Cause) -> Iterator[str]:
    yield _field("Witness", cause.witness)
    if cause.assumption:
        yield from (_field("Assumption", cause.assumption), CODE_FOLLOWS)


def _effects(remedy: Remedy) -> Iterator[str]:
    if remedy.effects:
        yield "### What else it changes"
        yield from _bullets([prose(effect) for effect in remedy.effects])


def _remedy(remedy: Remedy) -> str:
    kind = "Tested patch" if remedy.is_fix else "Suggested"
    command = f" Run {code(remedy.command)}." if remedy.command else ""
    contains = " It is a workaround: the source stays wrong." if remedy.contains_only else ""
    effects = f" Also changes: {prose(' '.join(remedy.effects))}" if remedy.effects else ""
    return f"{kind}: {prose(remedy.title.rstrip('.'))}.{command}{contains}{effects}"


def _replays(case: Case, replays: list[Replay]) -> Iterator[str]:
    names = {check.id: check.name for check in case.checks}
    return _bullets(
        [
            f"{code(names.get(each.check, label(each.check)))}: {failing(each.before)} before,"
            f" {'passes' if each.passes else failing(each.after)} after"
            for each in replays
        ]
    )


def _field(title: str, text: str) -> str:
    return f"**{title}:** {prose(text)}" if text.strip() else ""


def _names(title: str, names: list[str]) -> str:
    return f"**{title}:** {listed([code(each) for each in names], MAX_LISTED)}" if names else ""


def _bullets(lines: list[str]) -> Iterator[str]:
    yield from (f"- {line}" for line in lines[:MAX_LISTED])
    if len(lines) > MAX_LISTED:
        yield f"- and {len(lines) - MAX_LISTED:,} more"
