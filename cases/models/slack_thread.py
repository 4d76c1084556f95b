"""What Rootcase has posted to Slack for a case."""

from rootcase.cases.models.finding import Record


class Post(Record):
    """Stored before the message is sent, so that a retry knows to look for it, and where."""

    channel: str
    tried_at: float
    ts: str | None = None
    """Slack's id of the message. None while it is not known to have arrived."""


class Thread(Record):
    posts: dict[str, Post] = {}
    """By tag: `card`, `remind`, `escalate`, or that of a repeat."""
    shown: str = ""
    """A digest of the card as Slack holds it."""
    repeats: str = ""
    """The tag of the last repeat that the card or its thread has told of."""
    members: dict[str, str] = {}
    """The member ids of the owners who were found by email."""
    warned: dict[str, str] = {}
    """By model, the tag of the post that told its owners."""
