"""An Adaptive Card for each event, posted to a Teams workflow, which cannot edit an earlier card."""

import re

from rootcase.cases.wording import clip, count, decided, label
from rootcase.config.alerts import AlertSettings, Target
from rootcase.connectors.alerts.alert import Alert, Json
from rootcase.connectors.alerts.posting import encode, post
from rootcase.connectors.headline import MAX_CAUSES, gist, named, title
from rootcase.connectors.owners import owners_of

MAX_LINE = 400
"""Keeps the longest card under the 28 KB that Teams takes."""
MAX_NAMES = 5
_COLORS = {"opened": "attention", "acknowledged": "warning", "dismissed": "default", "resolved": "good"}


def send(settings: AlertSettings, target: Target, alert: Alert) -> None:
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": _card(alert)}
    body = encode({"type": "message", "attachments": [attachment]})
    fix = "Copy the workflow's URL again, and check that it is on and that anyone may trigger it."
    post(target, target.reveal(), body, settings.timeout_seconds, fix)


def _card(alert: Alert) -> Json:
    case = alert.case
    heading = f"{alert.event.capitalize()}: {title(case)}"
    return {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": [
            _text(heading, weight="bolder", size="medium", color=_COLORS[alert.event]),
            *(_text(line) for line in _lines(alert) if line),
            _text(f"Severity: {alert.severity}. Full case: rootcase show {case.id}", isSubtle=True),
        ],
        "actions": [{"type": "Action.OpenUrl", "title": "Open the case", "url": alert.url}],
    }


def _lines(alert: Alert) -> list[str]:
    case = alert.case
    if alert.event == "resolved":
        return ["Its checks pass again."]
    if alert.event != "opened" and case.verdict:
        return [f"The case was {decided(case.verdict)}.", case.verdict.reason]
    owners = owners_of(case)
    assets = [each.name or label(each.id) for each in case.context.blast_radius] if case.context else []
    return [
        gist(case),
        *(cause.summary for cause in case.causes[:MAX_CAUSES]),
        *(cause.next_step for cause in case.causes[:1]),
        f"{count(len(assets), 'asset')} downstream: {named(assets, MAX_NAMES)}." if assets else "",
        f"Owner: {named(owners, MAX_NAMES)}" if owners else "",
    ]


def _text(text: str, **style: object) -> Json:
    """A TextRun, unlike a TextBlock, is not read as Markdown. It does expand `{{DATE(...)}}`."""
    inert = re.sub(r"\{(?=\{(DATE|TIME)\()", "{ ", text, flags=re.IGNORECASE)
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": clip(inert, MAX_LINE), **style}]}
