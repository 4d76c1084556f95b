"""Brings Slack up to date with a case. Safe to repeat after a crash at any point."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from rootcase.cases.models.case import OPEN
from rootcase.cases.models.slack_thread import Post, Thread
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.guard.gate import Cleared
from rootcase.connectors.owners import lookup, owners_of
from rootcase.connectors.slack import card, models, routing
from rootcase.connectors.slack.blocks import Message
from rootcase.connectors.slack.client import Refused, Slack
from rootcase.errors import TransientError

CARD = "card"
CLOCK_SKEW_SECONDS = 600
MAX_MENTIONS = 50
_GONE = ("is_archived", "channel_not_found", "not_in_channel")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


def sync(settings: Settings, store: Store, case: Cleared) -> None:
    poster = _Poster(settings, store, case)
    poster.show_card()
    poster.tell_repeats()
    poster.tell_recurrence()
    poster.warn_model_owners()


def nudge(settings: Settings, store: Store, case: Cleared, level: Literal["remind", "escalate"]) -> None:
    """Ask again for the verdict, in the card's thread. An escalation shows in the channel too."""
    if case.status != "awaiting_verdict":
        return
    poster = _Poster(settings, store, case)
    parent = poster.thread().posts.get(CARD)
    if parent is None or parent.ts is None:
        raise TransientError("The case's card has not been posted yet.")
    escalating = level == "escalate"
    ids = dict.fromkeys([*(settings.slack.escalate_to if escalating else ()), *poster.owners().ids])
    poster.once(level, card.nudge(case, level, list(ids)), parent.channel, parent.ts, broadcast=escalating)


class _Poster:
    def __init__(self, settings: Settings, store: Store, case: Cleared) -> None:
        self._settings = settings.slack
        self._store = store
        self._case = case
        self._slack = Slack(settings.slack)

    def thread(self) -> Thread:
        return self._store.load(self._case.id)[1].thread

    def show_card(self) -> None:
        message = card.card(self._case, self.owners(), self._offered())
        digest = hashlib.sha256(json.dumps(message).encode()).hexdigest()
        post = self.thread().posts.get(CARD)
        if post is None:
            with self._editing() as thread:
                thread.repeats = self._repeats()
        if post is None or post.ts is None:
            channel, ts, sent = self.once(
                CARD, message, routing.channel_for(self._settings, self._case) or ""
            )
        else:
            channel, ts, sent = post.channel, post.ts, False
        if not sent and self.thread().shown != digest:
            with self._editing() as thread:
                thread.shown = ""
            try:
                self._slack.update(channel, ts, message)
            except Refused as error:
                if error.code != "message_not_found":
                    raise
                # Someone deleted the card, and with it the buttons.
                with self._editing() as thread:
                    del thread.posts[CARD]
                channel, ts, _ = self.once(CARD, message, channel)
        with self._store.edit(self._case.id) as (case, progress):
            progress.thread.shown = digest
            case.links |= {"slack_channel": channel, "slack_ts": ts}

    def tell_repeats(self) -> None:
        tag, thread = self._repeats(), self.thread()
        if tag != thread.repeats:
            self.once(tag, card.repeat(self._case), thread.posts[CARD].channel, thread.posts[CARD].ts)
            with self._editing() as thread:
                thread.repeats = tag

    def tell_recurrence(self) -> None:
        earlier = self._store.progress(self._case.recurrence_of) if self._case.recurrence_of else None
        if earlier and (parent := earlier.thread.posts.get(CARD)) and parent.ts:
            self._unless_gone("recurrence", card.recurrence(self._case), parent.channel, parent.ts)

    def warn_model_owners(self) -> None:
        """Once for each model: in its owner's channel, else in the card's thread. And again at the close."""
        thread = self.thread()
        if self._case.status not in OPEN:
            for name in sorted(set(thread.warned.values())):
                post = thread.posts[name]
                if post.channel != thread.posts[CARD].channel:
                    over = card.reply(f"Case {self._case.id} is {self._case.status}.")
                    self._unless_gone(f"{name}-closed", over, post.channel, post.ts)
            return
        home = routing.channel_for(self._settings, self._case)
        batches: dict[str | None, list[models.Threat]] = {}
        for threat in models.threats(self._case):
            if threat.owners and threat.model not in thread.warned:
                channel = lookup(self._settings.owner_channels, threat.owners)
                batches.setdefault(None if channel == home else channel, []).append(threat)
        parent = thread.posts[CARD]
        for channel, batch in batches.items():
            name = f"models-{hashlib.sha256(json.dumps([t.model for t in batch]).encode()).hexdigest()[:12]}"
            owners = list(dict.fromkeys(owner for threat in batch for owner in threat.owners))
            message = models.warning(
                self._case, batch, self._found(owners[:MAX_MENTIONS]).ids, parent.channel
            )
            if not (channel and self._unless_gone(name, message, channel)):
                self.once(name, message, parent.channel, parent.ts)
            with self._editing() as latest:
                latest.warned |= {threat.model: name for threat in batch}

    def _unless_gone(self, name: str, message: Message, channel: str, parent: str | None = None) -> bool:
        """False when the channel is closed to Rootcase, which must not hold up the other posts."""
        try:
            self.once(name, message, channel, parent)
        except Refused as error:
            if error.code not in _GONE:
                raise
            return False
        return True

    def owners(self) -> card.Owners:
        return self._found(owners_of(self._case)[: card.MAX_OWNERS])

    def _found(self, owners: Sequence[str]) -> card.Owners:
        ids, names = [], []
        for owner in owners:
            if id_ := lookup(self._settings.mentions, [owner]) or self._member(owner):
                ids.append(id_)
            else:
                names.append(owner)
        return card.Owners(list(dict.fromkeys(ids)), names)

    def once(
        self, name: str, message: Message, channel: str, parent: str | None = None, broadcast: bool = False
    ) -> tuple[str, str, bool]:
        """Post a message unless it is there. Returns its channel, its timestamp and whether it is new."""
        tag = {"installation": self._store.installation, "case": self._case.id, "post": name}
        post = self.thread().posts.get(name)
        if post and post.ts:
            return post.channel, post.ts, False
        if post:
            earlier = self._slack.channel_id(post.channel)
            if ts := self._slack.find(earlier, tag, parent, post.tried_at - CLOCK_SKEW_SECONDS):
                self._keep(name, Post(channel=earlier, tried_at=post.tried_at, ts=ts))
                return earlier, ts, False
        tried_at = post.tried_at if post else time.time()
        self._keep(name, Post(channel=channel, tried_at=tried_at))
        try:
            channel, ts = self._slack.post(channel, message, tag, parent, broadcast)
        except Refused:
            # Nothing arrived, and a search in a channel that was mistyped would fail for ever.
            with self._editing() as thread:
                del thread.posts[name]
            raise
        self._keep(name, Post(channel=channel, tried_at=tried_at, ts=ts))
        return channel, ts, True

    def _member(self, owner: str) -> str | None:
        id_ = self.thread().members.get(owner)
        if id_ is None and _EMAIL.fullmatch(owner) and (id_ := self._slack.member(owner)):
            with self._editing() as thread:
                thread.members[owner] = id_
        return id_

    def _offered(self) -> dict[str, str]:
        """Masking a rule's SQL changes its id, so ids come from the stored rules."""
        retired = {p.invariant.id for p in self._store.promotions(active_only=False) if p.retired_at}
        case = self._store.load(self._case.id)[0]
        stored = {cause.key: cause.invariants for cause in case.causes}
        known = {rule.id for rule in case.promotable}
        offered = {}
        for cause in self._case.causes:
            for rule, original in zip(cause.invariants, stored.get(cause.key, ()), strict=False):
                offered[rule.id if rule.id in known else original.id] = rule.statement
        return {id_: statement for id_, statement in offered.items() if id_ not in retired}

    def _repeats(self) -> str:
        """Changes whenever a finding joins the case."""
        with self._store.read() as db:
            [joined] = db.execute("SELECT count(*) FROM cases WHERE joined = ?", (self._case.id,)).fetchone()
            return f"repeat-{self._store.load(self._case.id)[1].revision}-{joined}"

    def _keep(self, name: str, post: Post) -> None:
        with self._editing() as thread:
            thread.posts[name] = post

    @contextmanager
    def _editing(self) -> Iterator[Thread]:
        with self._store.edit(self._case.id) as (_, progress):
            yield progress.thread
