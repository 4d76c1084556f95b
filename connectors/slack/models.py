"""What the owners of threatened models are told, and where. Pure functions."""

from collections.abc import Sequence
from typing import NamedTuple

from rootcase.cases.models.case import Case
from rootcase.cases.wording import count, listed, origin
from rootcase.connectors.slack.blocks import (
    Block,
    Message,
    clip,
    context,
    fallback,
    first,
    labelled,
    markup,
    mention,
    plain,
    section,
)

MAX_MODELS = 5
MAX_NAME = 90
MAX_LINE = 500


class Threat(NamedTuple):
    model: str
    name: str
    evidence: str
    owners: list[str]
    """By the names that the routing tables use."""


def threats(case: Case) -> list[Threat]:
    known = {asset.urn: asset for asset in case.context.blast_radius} if case.context else {}
    return [
        Threat(
            reach.model,
            reach.name or (known[reach.model].name if reach.model in known else reach.model),
            reach.evidence,
            (known[reach.model].owners if reach.model in known else [])
            or [owner.split(":", 3)[-1] for owner in reach.owners],
        )
        for reach in case.threatened
    ]


def at_risk(models: Sequence[Threat]) -> list[Block]:
    def line(threat: Threat) -> str:
        owners = listed([clip(owner, MAX_NAME) for owner in threat.owners]) or "no owner"
        return clip(f"{clip(threat.name, MAX_NAME)} ({owners}): {threat.evidence}", MAX_LINE)

    return labelled("Models at risk", first([*map(line, models)], MAX_MODELS))


def warning(case: Case, models: Sequence[Threat], ids: Sequence[str], card_channel: str) -> Message:
    """It has no buttons, since the verdict is for the origin's owner to give."""
    names = listed([clip(threat.name, MAX_NAME) for threat in models])
    places = listed([clip(origin(cause), MAX_NAME) for cause in case.causes]) or "an upstream table"
    text = f"A break in {places} threatens {count(len(models), 'production model')}: {names}."
    return Message(
        fallback(text, ids),
        [
            *([section(markup(" ".join(map(mention, ids))))] if ids else []),
            section(plain(text)),
            *labelled("Cause", [clip(cause.summary, MAX_LINE) for cause in case.causes[:1]]),
            *at_risk(models),
            context(
                markup(f"The card is in <#{card_channel}>."), plain(f"Full case: rootcase show {case.id}")
            ),
        ],
    )
