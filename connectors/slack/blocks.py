"""Block Kit pieces within Slack's limits. A user's text goes only into `plain_text`."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from rootcase.cases.wording import clip as clip

Block = dict[str, Any]

MAX_HEADER = 150
MAX_SECTION = 3000
MAX_FALLBACK = 500
_INERT = str.maketrans({"`": "'", "*": "\u2217", "~": "\u223c", "@": "\uff20"})


class Message(NamedTuple):
    text: str
    """For notifications and screen readers."""
    blocks: list[Block]


def escape(text: str, limit: int) -> str:
    """Escaping lengthens a text, so it comes first, and the cut never splits an entity."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text if len(text) <= limit else re.sub(r"&\w*$", "", text[: limit - 1]) + "…"


def fallback(text: str, mentions: Iterable[str] = ()) -> str:
    """Slack reads a message's `text` as markup, which has no escape for its marks. Look-alikes stand in."""
    text = re.sub(r"(?<!\w)_", "\uff3f", text.translate(_INERT))
    text = re.sub(r"://|(?<=\bwww)\.", lambda found: f"[{found[0]}]", text)
    return " ".join((escape(text, MAX_FALLBACK), *map(mention, mentions)))


def mention(id_: str) -> str:
    return f"<!subteam^{id_}>" if id_.startswith("S") else f"<@{id_}>"


def plain(text: str, limit: int = MAX_SECTION) -> Block:
    return {"type": "plain_text", "text": escape(text.strip(), limit) or "-", "emoji": False}


def markup(text: str) -> Block:
    """Only for Rootcase's own words, mentions and links."""
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text, MAX_HEADER)}


def section(text: Block) -> Block:
    return {"type": "section", "text": text}


def context(*elements: Block) -> Block:
    return {"type": "context", "elements": list(elements)}


def labelled(label: str, lines: Iterable[str]) -> list[Block]:
    """Nothing when there are no lines."""
    text = "\n".join(filter(None, lines))
    return [context(markup(f"*{label}*")), section(plain(text))] if text else []


def button(label: str, action: str, value: str, style: Literal["primary"] | None = None) -> Block:
    found = {"type": "button", "text": plain(label), "action_id": action, "value": value}
    return found | {"style": style} if style else found


def actions(*buttons: Block) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def first(lines: list[str], limit: int) -> list[str]:
    return lines if len(lines) <= limit else [*lines[:limit], f"And {len(lines) - limit:,} more."]
