"""The Bolt app, which serves signed HTTP and Socket Mode alike."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient

from rootcase.cases.models.case import Verdict
from rootcase.cases.models.proposal import Decision
from rootcase.connectors.guard.gate import scrub
from rootcase.connectors.slack import card
from rootcase.starter.server.slack.presses import Press, Presses

if TYPE_CHECKING:
    from rootcase.runtime.client import Responder

Payload = dict[str, Any]


class Receiver:
    def __init__(self, responder: "Responder") -> None:
        self._settings = settings = responder.settings.slack
        token = settings.bot_token.get_secret_value() if settings.bot_token else None
        self._slack = AsyncWebClient(token, settings.api_url, settings.timeout_seconds, retry_handlers=[])
        self._presses = Presses(responder, self._slack)
        self._app = AsyncApp(
            name="rootcase",
            logger=logging.getLogger("slack_bolt"),
            client=self._slack,
            authorize=_authorize,
            process_before_response=True,
            # `is_signed` does this, before anything of the body is parsed.
            request_verification_enabled=False,
        )
        self._app.action(card.ACKNOWLEDGE)(self._acknowledge)
        self._app.action(card.DISMISS)(self._dismiss)
        self._app.action(re.compile(f"^({card.APPROVE}|{card.REJECT})$"))(self._decide)
        self._app.view(card.DISMISS)(self._dismiss_with_reason)

    def is_signed(self, body: bytes, headers: Mapping[str, str]) -> bool:
        """By Slack, within the last five minutes."""
        secret = self._settings.signing_secret
        try:
            return bool(
                secret and SignatureVerifier(secret.get_secret_value()).is_valid_request(body, headers)
            )
        except (ValueError, TypeError, OverflowError):  # Bytes or numbers that Slack never sends.
            return False

    async def answer(self, body: bytes, content_type: str) -> BoltResponse:
        try:
            request = AsyncBoltRequest(body=body.decode(), headers={"content-type": content_type})
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            return BoltResponse(status=400, body="This is not a payload of Slack's.")
        return await self._app.async_dispatch(request)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """With an app token, holds a Socket Mode connection, which is retried for as long as it takes."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._presses.close)
            if token := self._settings.app_token:
                link = AsyncSocketModeHandler(self._app, token.get_secret_value(), web_client=self._slack)
                stack.push_async_callback(link.client.close)
                connecting = asyncio.create_task(link.client.connect())  # type: ignore[no-untyped-call]
                stack.callback(connecting.cancel)
            yield

    async def _acknowledge(self, ack: AsyncAck, body: Payload, action: Payload) -> None:
        press, invariants = _pressed(body, action)
        verdict = Verdict(decision="acknowledge", by=press.by, invariants=invariants, request_id=press.id)
        await self._give(ack, press, verdict)

    async def _dismiss(self, ack: AsyncAck, body: Payload, action: Payload) -> None:
        await self._presses.ask_reason(_pressed(body, action)[0], body.get("trigger_id", ""))
        await ack()

    async def _decide(self, ack: AsyncAck, body: Payload, action: Payload) -> None:
        press, [proposal] = _pressed(body, action)
        decision = Decision(proposal=proposal, decision=action["action_id"], by=press.by, request_id=press.id)
        await self._give(ack, press, decision)

    async def _dismiss_with_reason(self, ack: AsyncAck, body: Payload, view: Payload) -> None:
        where = json.loads(view["private_metadata"])
        press = _press(body, where["case"], where["channel"], view["id"])
        reason = view["state"]["values"][card.REASON][card.REASON]["value"] or ""
        await self._give(ack, press, press.dismissal(scrub(reason.strip()[: card.MAX_REASON])))

    async def _give(self, ack: AsyncAck, press: Press, answer: Verdict | Decision) -> None:
        if await self._presses.give(press, answer):
            await ack()
        else:  # Slack then marks the button with a warning, or keeps the form open.
            ack.response = BoltResponse(status=503, body="That may not have been recorded.")


async def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Bolt's default calls `auth.test`, which would make each answer depend on Slack's API."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)


def _pressed(body: Payload, action: Payload) -> tuple[Press, list[str]]:
    """A button's value is the case's id, then the ids of what it acts on."""
    case_id, *ids = action["value"].split()
    channel = (body.get("channel") or {}).get("id", "")
    return _press(body, case_id, channel, f"{action['action_id']}-{action.get('action_ts', '')}"), ids


def _press(body: Payload, case_id: str, channel: str, event: str) -> Press:
    user = body["user"]
    name = user.get("username") or user.get("name") or ""
    return Press(case_id, user["id"], name[: card.MAX_NAME], channel, f"slack-{user['id']}-{event}")
