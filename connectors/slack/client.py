"""Slack's Web API, with its failures sorted into those that time may fix and those that a person must."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse

from rootcase.config.settings import SlackSettings
from rootcase.connectors.slack.blocks import Message
from rootcase.errors import TransientError, UserError

EVENT_TYPE = "rootcase_post"
PAGE_SIZE = 200
DEFAULT_RETRY_AFTER = 30.0
_OUTAGES = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_TOKEN_FIX = "Set SLACK_BOT_TOKEN to the app's Bot User OAuth Token."
_CHANNEL_FIX = "Check the channel's id, and invite the app to it with /invite @Rootcase."
_FIXES = {
    **dict.fromkeys(("not_authed", "invalid_auth", "token_revoked", "account_inactive"), _TOKEN_FIX),
    **dict.fromkeys(("channel_not_found", "not_in_channel", "is_archived"), _CHANNEL_FIX),
    "missing_scope": "Give the app the scopes in deploy/slack-manifest.yml, and reinstall it.",
}


class Refused(UserError):
    def __init__(self, doing: str, code: str) -> None:
        super().__init__(f"Slack refused to {doing}: {code}.", _FIXES.get(code, "Run `rootcase doctor`."))
        self.code = code


class Slack:
    def __init__(self, settings: SlackSettings) -> None:
        token = settings.bot_token.get_secret_value() if settings.bot_token else ""
        if not re.fullmatch(r"[!-~]+", token):
            raise UserError("A Slack channel is named, but there is no usable token.", _TOKEN_FIX)
        # The SDK would send a post again after a broken connection, and Slack would show it twice.
        self._web = WebClient(token, settings.api_url, settings.timeout_seconds, retry_handlers=[])

    def post(
        self, channel: str, message: Message, tag: Mapping[str, str], thread: str | None, broadcast: bool
    ) -> tuple[str, str]:
        """Returns the channel's id and the message's timestamp."""
        with _failures(f"post in {channel}"):
            answer = self._web.chat_postMessage(
                channel=channel,
                thread_ts=thread,
                reply_broadcast=broadcast or None,
                text=message.text,
                blocks=message.blocks,
                metadata={"event_type": EVENT_TYPE, "event_payload": dict(tag)},
                parse="none",
                link_names=False,
                unfurl_links=False,
                unfurl_media=False,
            )
        return answer["channel"], answer["ts"]

    def update(self, channel: str, ts: str, message: Message) -> None:
        with _failures(f"update a card in {channel}"):
            self._web.chat_update(
                channel=channel, ts=ts, text=message.text, blocks=message.blocks, parse="none"
            )

    def find(self, channel: str, tag: Mapping[str, str], thread: str | None, since: float) -> str | None:
        """The timestamp of the message with this tag. `channel` is an id."""
        where: dict[str, Any] = {"channel": channel, "oldest": f"{since:.6f}", "include_all_metadata": True}
        if thread:
            messages = _pages(self._web.conversations_replies, "messages", ts=thread, **where)
        else:
            messages = _pages(self._web.conversations_history, "messages", **where)
        tagged = (each for each in messages if each.get("metadata", {}).get("event_payload") == tag)
        try:
            with _failures(f"read {channel}"):
                return next((each["ts"] for each in tagged), None)
        except Refused as error:
            if not thread or error.code != "thread_not_found":
                raise
        # A reply to a card that was deleted lands in the channel.
        return self.find(channel, tag, None, since)

    def channel_id(self, channel: str) -> str:
        """A post may name its channel, but every other call needs the id."""
        if re.fullmatch(r"[CGD][A-Z0-9_]+", channel):
            return channel
        name, kinds = channel.removeprefix("#").lower(), "public_channel,private_channel"
        with _failures("list the channels"):
            for each in _pages(self._web.conversations_list, "channels", types=kinds, exclude_archived=True):
                if each["name"] == name:
                    return str(each["id"])
        raise Refused(f"find {channel}", "channel_not_found")

    def member(self, email: str) -> str | None:
        try:
            with _failures("look up a member"):
                return str(self._web.users_lookupByEmail(email=email)["user"]["id"])
        except Refused:
            return None

    def workspace(self) -> str:
        with _failures("accept the token"):
            return str(self._web.auth_test()["team"])

    def check_app_token(self, token: str) -> None:
        try:
            with _failures("open Socket Mode"):
                self._web.apps_connections_open(app_token=token)
        except Refused as error:
            fix = "Set SLACK_APP_TOKEN to an app-level token with the scope connections:write."
            raise UserError(error.problem, fix) from None

    def check_channel(self, channel: str) -> None:
        """Reading shows that the app is a member, and posts nothing."""
        id_ = self.channel_id(channel)
        with _failures(f"read {channel}"):
            self._web.conversations_history(channel=id_, limit=1)


def _pages(call: Callable[..., SlackResponse], key: str, **arguments: Any) -> Iterator[dict[str, Any]]:
    cursor = None
    while True:
        page = call(**arguments, limit=PAGE_SIZE, cursor=cursor)
        yield from page[key]
        if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
            return


@contextmanager
def _failures(doing: str) -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        answer = error.response
        if not isinstance(answer, SlackResponse):
            raise TransientError(f"Slack's answer was not JSON, when asked to {doing}.") from None
        code = str(answer.get("error", ""))
        if answer.status_code == 429 or code in ("ratelimited", "rate_limited"):
            wait = {name.lower(): value for name, value in answer.headers.items()}.get("retry-after", "")
            seconds = float(wait) if str(wait).isdecimal() else DEFAULT_RETRY_AFTER
            raise TransientError("Slack is limiting the rate of calls.", seconds) from None
        if answer.status_code >= 500 or code in _OUTAGES:
            raise TransientError(f"Slack failed to {doing} (status {answer.status_code}).") from None
        raise Refused(doing, code if re.fullmatch(r"\w+", code) else f"status {answer.status_code}") from None
    except (OSError, HTTPException):
        raise TransientError(f"Slack did not answer when asked to {doing}.") from None
