"""The card of a case, its thread's replies and the form for a dismissal. Pure functions."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from rootcase.cases.memory_wording import lessons, recalled
from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Replay
from rootcase.cases.wording import (
    CODE_FOLLOWS,
    NOTHING_TO_PROMOTE,
    count,
    decided,
    label,
    observed,
    sentence,
    traced,
)
from rootcase.connectors.headline import MAX_CAUSES, gist, named, title
from rootcase.connectors.headline import MAX_NAME as MAX_NAME
from rootcase.connectors.slack.blocks import (
    Block,
    Message,
    actions,
    button,
    clip,
    context,
    fallback,
    first,
    header,
    labelled,
    markup,
    mention,
    plain,
    section,
)
from rootcase.connectors.slack.models import at_risk, threats

ACKNOWLEDGE, DISMISS, APPROVE, REJECT = "acknowledge", "dismiss", "approve", "reject"
REASON = "reason"
MAX_CHECKS = 3
MAX_MEASURED = 5
MAX_EFFECTS = 3
MAX_AFFECTED = 5
MAX_OWNERS = 5
MAX_INVARIANTS = 15
MAX_PROPOSALS = 5
MAX_LINE = 400
MAX_REASON = 1000
_STATUS = {
    "investigating": ":mag: *Investigating*",
    "awaiting_verdict": ":rotating_light: *Awaiting a verdict*",
    "acknowledged": ":eyes: *Acknowledged*",
    "dismissed": ":no_bell: *Dismissed*",
    "resolved": ":white_check_mark: *Resolved*",
}
_GITHUB_LINK = re.compile(r"https?://[\w.:/%-]+/(issues|pull)/(\d+)")


class Owners(NamedTuple):
    ids: Sequence[str] = ()
    """Of those who can be mentioned."""
    names: Sequence[str] = ()
    """Of the others."""


def card(case: Case, owners: Owners, offered: Mapping[str, str]) -> Message:
    """`offered` holds the statement of each invariant that could be promoted, by id."""
    blocks = [
        header(title(case)),
        *_standing(case, owners),
        *_causes(case),
        *labelled("The failing rows come from", _slices(case)),
        *labelled("Changed, and not ruled out", _changes(case)),
        *labelled("Before and after", _before_and_after(case)),
        *labelled("Memory", _memory(case)),
        *at_risk(threats(case)),
        *labelled("Affected", _affected(case)),
        *labelled("Remedy", _remedy(case)),
        *_verdict(case, offered),
        *_proposals(case),
        context(*_links(case), *_notes(case), plain(f"Full case: rootcase show {case.id}")),
    ]
    return Message(fallback(f"{title(case)}. {gist(case)}", owners.ids), blocks)


def repeat(case: Case) -> Message:
    return reply(f"Failed again: {_checks(case)}. {gist(case)} The card is up to date.")


def recurrence(case: Case) -> Message:
    return reply(f"This has come back as case {case.id}, which has a card of its own. {gist(case)}")


def nudge(case: Case, level: Literal["remind", "escalate"], ids: Sequence[str]) -> Message:
    lead = "Reminder" if level == "remind" else "Escalation"
    return reply(f"{lead}: case {case.id} still awaits a verdict. {title(case)}.", ids)


def reply(text: str, ids: Sequence[str] = ()) -> Message:
    mentions = [section(markup(" ".join(map(mention, ids))))] if ids else []
    return Message(fallback(text, ids), [*mentions, section(plain(text))])


def dismissal_form(case_id: str, channel: str) -> Block:
    field = {"type": "plain_text_input", "action_id": REASON, "multiline": True, "max_length": MAX_REASON}
    return {
        "type": "modal",
        "callback_id": DISMISS,
        "private_metadata": json.dumps({"case": case_id, "channel": channel}),
        "title": plain("Dismiss the case"),
        "submit": plain("Dismiss"),
        "close": plain("Cancel"),
        "blocks": [
            section(plain(f"Case {case_id} will be closed, and no invariant promoted.")),
            {"type": "input", "block_id": REASON, "label": plain("Why?"), "element": field},
        ],
    }


def _checks(case: Case) -> str:
    return named([check.name for check in case.checks], MAX_CHECKS)


def _standing(case: Case, owners: Owners) -> list[Block]:
    mentions = f"  ·  Owner: {' '.join(map(mention, owners.ids))}" if owners.ids else ""
    blocks = [section(markup(_STATUS[case.status] + mentions))]
    if owners.names:
        lead = "Also owned by" if owners.ids else "Owner:"
        blocks.append(context(plain(f"{lead} {named(owners.names, MAX_OWNERS)}")))
    return blocks


def _causes(case: Case) -> list[Block]:
    if not case.causes:
        ruled_out = f" Ruled out {count(len(case.ruled_out), 'suspicion')}." if case.ruled_out else ""
        return labelled("Cause: unexplained", [f"No cause could be shown.{ruled_out}"])

    def line(cause: Cause) -> str:
        grade = f" ({cause.grade})" if cause.grade != case.grade else ""
        lines = [f"{clip(cause.summary, MAX_LINE)}{grade}"]
        if cause.witness:
            lines.append(f"Witness: {sentence(clip(cause.witness, MAX_LINE))}")
        if cause.assumption:
            lines.append(f"Assumption: {sentence(clip(cause.assumption, MAX_LINE))} {CODE_FOLLOWS}")
        return "\n".join(lines)

    return labelled(f"Cause: {case.grade}", first([line(cause) for cause in case.causes], MAX_CAUSES))


def _slices(case: Case) -> list[str]:
    lines = dict.fromkeys(clip(traced(each), MAX_LINE) for each in case.slices)
    return [] if case.causes else first(list(lines), MAX_MEASURED)


def _changes(case: Case) -> list[str]:
    return first([clip(observed(change), MAX_LINE) for change in case.changes], MAX_MEASURED)


def _before_and_after(case: Case) -> list[str]:
    replays = {replay.check: replay for cause in case.causes for replay in cause.replays}
    failing = {found.check: found.failing_rows for found in case.evidence}
    lines = []
    for check in case.checks:
        if replay := replays.get(check.id):
            change = _change(replay)
        elif check.kind == "patrol" and case.causes and not failing.get(check.id):
            continue  # The cause says it all.
        else:
            rows = failing.get(check.id)
            now = count(rows, "failing row") if rows else clip(check.message, MAX_LINE) or "fails"
            change = f"{now} (not replayed)"
        lines.append(f"{clip(check.name, MAX_NAME)}: {change}")
    repairs = [cause.repair for cause in case.causes if cause.repair and cause.replays]
    how = f"Replayed {clip('; '.join(repairs), MAX_LINE)}." if repairs else ""
    return [*first(lines, MAX_CHECKS), how]


def _change(replay: Replay) -> str:
    def rows(number: int | None) -> str:
        return "an error" if number is None else count(number, "failing row")

    return f"{rows(replay.before)} → {rows(replay.after)}, {'passes' if replay.passes else 'still fails'}"


def _memory(case: Case) -> list[str]:
    entries = [[recalled(each), *lessons(each)] for each in case.recalls if each.is_hit]
    entries += [[text] for text in reversed(case.memory_notes)]
    return first(["\n".join(clip(line, MAX_LINE) for line in entry) for entry in entries], MAX_CAUSES)


def _affected(case: Case) -> list[str]:
    assets = case.context.blast_radius if case.context else []
    if not assets:
        return ["Nothing downstream."] if case.context and not case.context.degraded else []
    # What lies furthest downstream is what people look at.
    ranked = sorted(assets, key=lambda asset: (asset.type != "exposure", -asset.hops))
    names = named([asset.name or label(asset.id) for asset in ranked], MAX_AFFECTED)
    owners = list(dict.fromkeys(owner for asset in ranked for owner in asset.owners))
    owned = f" Owned by {named(owners, MAX_OWNERS)}." if owners else ""
    return [f"{count(len(assets), 'asset')} downstream: {names}.{owned}"]


def _remedy(case: Case) -> list[str]:
    if not case.remedies:
        return [clip(cause.next_step, MAX_LINE) for cause in case.causes[:1]]
    remedy = case.remedies[0]
    drafts = [r for r in case.remedies if r.kind == "patch_model" and not r.is_fix and (r.patch or r.sql)]
    return [
        clip(remedy.title, MAX_LINE),
        f"Its patch cleared the check in replay: rootcase fix {case.id}" if remedy.is_fix else "",
        *first([clip(f"Also changes: {effect}", MAX_LINE) for effect in remedy.effects], MAX_EFFECTS),
        "It is a workaround: the source's owner must correct the fault." if remedy.contains_only else "",
        *(
            clip(f"Untested draft: {each.sql or f'rootcase fix {case.id} --remedy {each.id}'}", MAX_LINE)
            for each in drafts[:1]
        ),
    ]


def _verdict(case: Case, offered: Mapping[str, str]) -> list[Block]:
    if case.verdict:
        who = decided(case.verdict)
        promoted = f" Promoted {count(len(case.promoted), 'invariant')}." if case.promoted else ""
        said = clip(f"{who[0].upper()}{who[1:]}.{promoted}", MAX_LINE)
        return labelled("Verdict", [said, clip(case.verdict.reason, MAX_REASON)])
    if case.status != "awaiting_verdict":
        return []
    # The button names the invariants that are shown, so that no other is promoted by it.
    shown = list(offered)[:MAX_INVARIANTS]
    blocks = [context(markup(f"*Acknowledging promotes {count(len(shown), 'invariant')}*"))]
    if case.data_may_be_right:
        blocks = [context(markup("*Acknowledging promotes nothing*")), section(plain(NOTHING_TO_PROMOTE))]
    blocks += [section(plain(f"• {clip(offered[id_], MAX_LINE)}")) for id_ in shown]
    if left := len(offered) - len(shown):
        blocks.append(context(plain(f"To promote {left} more as well: rootcase ack {case.id}")))
    acknowledge = button("Acknowledge", ACKNOWLEDGE, " ".join((case.id, *shown)), "primary")
    return [*blocks, actions(acknowledge, button("Dismiss", DISMISS, case.id))]


def _proposals(case: Case) -> list[Block]:
    current = [proposal for proposal in case.proposals if proposal.status != "withdrawn"]
    current.sort(key=lambda proposal: proposal.status != "pending")
    blocks = [{"type": "divider"}, context(markup("*Proposals*"))] if current else []
    for proposal in current[:MAX_PROPOSALS]:
        blocks.append(section(plain(clip(proposal.summary, MAX_LINE))))
        if proposal.status == "pending":
            value = f"{case.id} {proposal.id}"
            blocks.append(actions(button("Approve", APPROVE, value), button("Reject", REJECT, value)))
        else:
            by = f", decided by {proposal.decided_by}" if proposal.decided_by else ""
            told = f"{proposal.status.capitalize()}{by}. {proposal.outcome} {proposal.recheck}"
            blocks.append(context(plain(clip(told, MAX_LINE))))
    if len(current) > MAX_PROPOSALS:
        blocks.append(context(plain(f"{len(current) - MAX_PROPOSALS} more: rootcase proposals")))
    return blocks


def _links(case: Case) -> list[Block]:
    found = filter(None, map(_GITHUB_LINK.fullmatch, case.links.values()))
    links = [f"<{url[0]}|{'Issue' if url[1] == 'issues' else 'Pull request'} #{url[2]}>" for url in found]
    return [markup("  ·  ".join(links))] if links else []


def _notes(case: Case) -> list[Block]:
    notes = [
        f"A recurrence of case {case.recurrence_of}." if case.recurrence_of else None,
        "Degraded: the write-up is withheld from the catalog." if case.degraded else None,
        case.context.degraded if case.context else None,
    ]
    return [plain(clip(note, MAX_LINE)) for note in notes if note]
