"""What a press on a card does: it signals the workflow, or the person is told why not."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import ClientError
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from rootcase.cases.models.audit import Action, record
from rootcase.cases.models.case import Case, Verdict, now
from rootcase.cases.models.proposal import Decision
from rootcase.cases.wording import decided
from rootcase.connectors.guard.gate import scrub
from rootcase.connectors.slack import card
from rootcase.errors import TransientError, UserError

if TYPE_CHECKING:
    from rootcase.runtime.client import Responder

ANSWER_SECONDS = 1.5
"""Slack allows 3 s. A form that takes longer than this opens after the answer."""
FORM_SECONDS = 3.0
"""A press can open a form for this long."""
POLL_SECONDS = 0.25
AUDIT_SECONDS = 3.0
QUEUED_SECONDS = 20.0
FOLLOW_SECONDS = 900.0
NO_REASON = "No reason was given, because Slack did not open the form."
NOT_ALLOWED = "You are not on the list of those who may decide (`slack.allowed`)."
_SLACK_FAILURES = (SlackApiError, ClientError, OSError)

Answer = Verdict | Decision
Result = TypeVar("Result")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Press:
    case_id: str
    member: str
    name: str
    channel: str
    id: str
    """The same when Slack delivers the press again."""

    @property
    def by(self) -> str:
        return f"{self.name} (Slack {self.member})" if self.name else f"Slack {self.member}"

    def dismissal(self, reason: str) -> Verdict:
        return Verdict(decision="dismiss", by=self.by, reason=reason, request_id=self.id)


class Presses:
    def __init__(self, responder: "Responder", slack: AsyncWebClient) -> None:
        self._responder = responder
        self._slack = slack
        self._tasks: set[asyncio.Task[Any]] = set()

    async def give(self, press: Press, answer: Answer) -> bool:
        """False if it may be lost. Slack hears yes only after this, since the process may die at any time."""
        return await asyncio.shield(self._start(self._give(press, answer)))

    async def ask_reason(self, press: Press, trigger: str) -> None:
        await asyncio.wait([self._start(self._ask_reason(press, trigger))], timeout=ANSWER_SECONDS)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _ask_reason(self, press: Press, trigger: str) -> None:
        verdict = press.dismissal(NO_REASON)
        try:
            if not await self._admit(press, verdict):
                return
        except TransientError as error:
            await self._tell(press, f"{error} Press again.")
            return
        try:
            async with asyncio.timeout(FORM_SECONDS):
                form = card.dismissal_form(press.case_id, press.channel)
                await self._slack.views_open(trigger_id=trigger, view=form)
        except _SLACK_FAILURES:
            await self._give(press, verdict)

    async def _give(self, press: Press, answer: Answer) -> bool:
        since = now()
        try:
            if not await self._admit(press, answer):
                return True
            if isinstance(answer, Verdict):
                await self._responder.send_verdict(press.case_id, answer)
            else:
                await self._responder.send_decision(press.case_id, answer)
        except (TransientError, UserError) as error:
            self._start(self._tell(press, f"That may not have been recorded. {error} Press again."))
            return False
        self._start(self._follow(press, answer, since))
        return True

    async def _admit(self, press: Press, answer: Answer) -> bool:
        """Whether the answer is worth sending. Of two that are, the workflow takes the first."""
        try:
            case = await asyncio.to_thread(self._responder.store.get, press.case_id)
            allowed = self._responder.settings.slack.allowed
            if allowed is not None and press.member not in allowed:
                reason = NOT_ALLOWED
            elif _won(case, answer):
                return False
            elif not (reason := _too_late(case, answer)):
                return True
            await asyncio.to_thread(self._refuse, case.id, answer, reason, now())
        except UserError as error:
            reason = str(error)
        self._start(self._tell(press, reason))
        return False

    async def _follow(self, press: Press, answer: Answer, since: datetime) -> None:
        """The card shows an answer that counted. This speaks up for one that did not."""
        started, queued = time.monotonic(), False
        while (waited := time.monotonic() - started) < FOLLOW_SECONDS:
            with suppress(TransientError):
                case = await asyncio.to_thread(self._responder.store.get, press.case_id)
                if _won(case, answer):
                    return
                if reason := _too_late(case, answer):
                    await self._tell(press, reason)
                    # The workflow records the refusal too, unless it has ended first.
                    await asyncio.sleep(AUDIT_SECONDS)
                    await asyncio.to_thread(self._refuse, case.id, answer, reason, since)
                    return
                if refusal := _refusal(case, answer, since):
                    await self._tell(press, f"That was not applied. {refusal.detail}")
                    return
            if waited > QUEUED_SECONDS and not queued:
                queued = True
                await self._tell(press, "That is recorded, and takes effect once a worker gets to it.")
            await asyncio.sleep(max(POLL_SECONDS, waited / 20))

    def _refuse(self, case_id: str, answer: Answer, reason: str, since: datetime) -> None:
        with self._responder.store.edit(case_id) as (case, _):
            if not _refusal(case, answer, since):
                record(case, _action(answer), "refused", answer.by, reason)

    async def _tell(self, press: Press, text: str) -> None:
        """Only the person who pressed sees it."""
        message = card.reply(scrub(text))
        try:
            await self._slack.chat_postEphemeral(
                channel=press.channel, user=press.member, text=message.text, blocks=message.blocks
            )
        except _SLACK_FAILURES:
            logger.warning("Slack did not pass on a reply to a press on case %s.", press.case_id)


def _action(answer: Answer) -> str:
    return answer.decision if isinstance(answer, Verdict) else f"{answer.decision} {answer.proposal}"


def _won(case: Case, answer: Answer) -> bool:
    winners = [case.verdict, *case.proposals]
    return any(each and each.request_id == answer.request_id for each in winners)


def _too_late(case: Case, answer: Answer) -> str:
    """Why the answer can no longer count. Empty while it can."""
    if isinstance(answer, Verdict):
        if case.status in ("investigating", "awaiting_verdict"):
            return ""
        return f"Case {case.id} was already {decided(case.verdict) if case.verdict else case.status}."
    proposal = next((each for each in case.proposals if each.id == answer.proposal), None)
    if proposal is None:
        return f"Case {case.id} has no such proposal."
    by = f", as decided by {proposal.decided_by}" if proposal.decided_by else ""
    return "" if proposal.status == "pending" else f"That proposal is already {proposal.status}{by}."


def _refusal(case: Case, answer: Answer, since: datetime) -> Action | None:
    theirs = (each for each in case.audit if (each.by, each.action) == (answer.by, _action(answer)))
    return next((each for each in theirs if each.at >= since and each.outcome in ("refused", "failed")), None)
