"""How an incident reads in Temporal's UI, which renders summaries and details as Markdown."""

from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from rootcase.activities.messages import Brief

ASSET = SearchAttributeKey.for_keyword_list("RootcaseAsset")
GRADE = SearchAttributeKey.for_keyword("RootcaseGrade")
STATUS = SearchAttributeKey.for_keyword("RootcaseStatus")

MAX_ASSET_LENGTH = 190
"""Ten of these fit in the 2 KB that Temporal allows one attribute."""

HOW_TO_DECIDE = """Send the signal `verdict` with one of:

```json
{"decision": "acknowledge", "by": "your name"}
{"decision": "dismiss", "by": "your name", "reason": "why"}
```"""
HOW_TO_APPROVE = 'Proposals wait for the signal `decision`, as `{"proposal": "ID", "decision": "approve"}`:'


def search_attributes(brief: Brief) -> TypedSearchAttributes:
    assets = [asset.encode()[:MAX_ASSET_LENGTH].decode(errors="ignore") for asset in brief.assets]
    return TypedSearchAttributes(
        [
            SearchAttributePair(ASSET, assets or ["unknown"]),
            SearchAttributePair(GRADE, brief.grade if brief.revision else "pending"),
            SearchAttributePair(STATUS, brief.status),
        ]
    )


def summary(brief: Brief) -> str:
    return f"Case {brief.case_id}: {_code(brief.title)}"


def details(brief: Brief, doing: str = "") -> str:
    grade = f", {brief.grade}" if brief.revision else ""
    parts = [f"**{doing or brief.status.replace('_', ' ').capitalize()}**{grade}"]
    if brief.note:
        parts.append(_code(brief.note))
    parts += [f"Cause: {_code(cause)}" for cause in brief.causes]
    if brief.status == "awaiting_verdict" and not doing:
        parts.append(HOW_TO_DECIDE)
        if brief.offered:
            parts.append("Acknowledging promotes these, or those whose ids you list in `invariants`:")
            parts.append("\n".join(f"- `{id_}` {_code(rule)}" for id_, rule in brief.offered.items()))
    if brief.proposed and not doing:
        parts.append(HOW_TO_APPROVE)
        parts.append("\n".join(f"- `{id_}` {_code(kind)}" for id_, kind in brief.proposed.items()))
    parts.append(f"Evidence and diagnosis: `rootcase show {brief.case_id}`")
    return "\n\n".join(parts)


def joined(case: Brief) -> str:
    return f"**Joined** the open case {case.case_id}, whose workflow is `{case.workflow_id}`."


def _code(text: str) -> str:
    """Users' text as a code span, in which Markdown has no effect."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
