"""Slack's Web API and Socket Mode on loopback, held to their documented contract.

with FakeSlack() as slack:
    settings = load_settings(root, slack.env)
    ...
    slack.cards, slack.thread(card), slack.ephemerals, slack.received
"""

import asyncio
import hashlib
import hmac
import itertools
import json
import re
import socket
import threading
import time
from collections import defaultdict
from urllib.parse import urlencode

from aiohttp import web

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-loopback-bot", "xapp-loopback-app", "loopback-signing-secret"
CHANNEL = "C0ALERTS"
PAGE = 2
"""Slack may return fewer items than were asked for."""
SCOPES = {
    "auth.test": None,
    "apps.connections.open": None,
    "views.open": None,
    "chat.postMessage": "chat:write",
    "chat.postEphemeral": "chat:write",
    "chat.update": "chat:write",
    "conversations.history": "channels:history",
    "conversations.replies": "channels:history",
    "conversations.list": "channels:read",
    "users.lookupByEmail": "users:read.email",
}


class Refused(Exception):
    pass


def require(condition, error):
    if not condition:
        raise Refused(error)


def nodes(value):
    """Every object in a payload, at any depth."""
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nodes(child)


def texts(message, kind=("plain_text", "mrkdwn")):
    return "\n".join(node["text"] for node in nodes(message["blocks"]) if node.get("type", "?") in kind)


def buttons(message):
    return [node for node in nodes(message["blocks"]) if node.get("type") == "button"]


def check_blocks(blocks, most=50):
    def fits(condition):
        require(condition, "invalid_blocks")

    fits(len(blocks) <= most)
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    fits(len(ids) == len(set(ids)) and all(len(each) <= 255 for each in ids))
    for node in nodes(blocks):
        match node.get("type"):
            case "plain_text" | "mrkdwn":
                fits(0 < len(node["text"]) <= 3000)
            case "header":
                fits(node["text"]["type"] == "plain_text" and len(node["text"]["text"]) <= 150)
            case "context":
                fits(0 < len(node["elements"]) <= 10)
            case "actions":
                actions = [element["action_id"] for element in node["elements"]]
                fits(0 < len(actions) == len(set(actions)) <= 25)
            case "button":
                fits(len(node["text"]["text"]) <= 75 and len(node.get("value", "")) <= 2000)
            case "plain_text_input":
                fits(node.get("max_length", 1) <= 3000)
            case other:
                fits(other in ("section", "divider", "input"))


def signed(body, *, secret=SIGNING_SECRET, age=0):
    """The arguments of an HTTP POST as Slack sends it. A dict is an interaction's payload."""
    form = isinstance(body, dict)
    content = urlencode({"payload": json.dumps(body)}).encode() if form else body
    at = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{at}:".encode() + content, hashlib.sha256).hexdigest()
    headers = {
        "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
        "X-Slack-Request-Timestamp": at,
        "X-Slack-Signature": f"v0={digest}",
    }
    return {"content": content, "headers": headers}


class FakeSlack:
    def __init__(self):
        self.channels = {CHANNEL: "alerts", "C0RANDOM": "random", "C0FINANCE": "finance", "C0OPS": "ops"}
        self.members = {}
        """Ids by email."""
        self.scopes = {scope for scope in SCOPES.values() if scope}
        self.messages, self.ephemerals, self.views, self.calls, self.acks = [], [], [], [], []
        self.sockets = []
        self._faults = defaultdict(list)
        self._triggers = set()
        self._closing = asyncio.Event()
        self._numbers = itertools.count(1)

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._start(listener))
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def env(self):
        return {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_SIGNING_SECRET": SIGNING_SECRET,
            "ROOTCASE_SLACK_CHANNEL": CHANNEL,
            "ROOTCASE_SLACK_API_URL": f"http://{self.address}/api/",
        }

    @property
    def cards(self):
        return [message for message in self.messages if "thread_ts" not in message]

    def thread(self, card):
        return [message for message in self.messages if message.get("thread_ts") == card["ts"]]

    @property
    def received(self):
        """All that was ever sent, as one text."""
        return json.dumps(self.calls, ensure_ascii=False)

    def fail(self, method, *faults):
        """What the next calls meet: 429, 500, "hang", or after taking effect "late 500" or "drop"."""
        self._faults[method] += faults

    def recover(self):
        self._faults.clear()

    def press(self, card, action_id, user="U0ONCALL"):
        """The payload that Slack sends when a member presses one of a card's buttons."""
        button = next(each for each in buttons(card) if each["action_id"] == action_id)
        trigger = f"trigger-{next(self._numbers)}"
        self._triggers.add(trigger)
        return self._interaction("block_actions", user) | {
            "trigger_id": trigger,
            "channel": {"id": card["channel"]},
            "container": {"type": "message", "channel_id": card["channel"], "message_ts": card["ts"]},
            "actions": [button | {"block_id": "b", "action_ts": self._ts()}],
        }

    def submit(self, view, text, user="U0ONCALL"):
        """The payload of a modal's submission, with `text` typed into its input."""
        [field] = [block for block in view["blocks"] if block["type"] == "input"]
        typed = {field["element"]["action_id"]: {"type": "plain_text_input", "value": text}}
        state = {"values": {field["block_id"]: typed}}
        return self._interaction("view_submission", user) | {"view": view | {"state": state}}

    def push(self, payload):
        """Deliver an interaction over Socket Mode. Returns the id that must be acknowledged."""
        envelope = {"type": "interactive", "envelope_id": f"e{next(self._numbers)}", "payload": payload}
        self._run(self.sockets[-1].send_json(envelope))
        return envelope["envelope_id"]

    def _interaction(self, kind, user):
        return {"type": kind, "team": {"id": "T0TEAM"}, "user": {"id": user, "username": user[2:].lower()}}

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _ts(self):
        return f"{int(time.time())}.{next(self._numbers):06}"

    async def _start(self, listener):
        app = web.Application()
        app.add_routes([web.route("*", "/api/{method}", self._answer), web.get("/link", self._socket)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    async def _socket(self, request):
        link = web.WebSocketResponse()
        await link.prepare(request)
        await link.send_json({"type": "hello"})
        self.sockets.append(link)
        async for message in link:
            self.acks.append(message.json()["envelope_id"])
        return link

    async def _answer(self, request):
        method = request.match_info["method"]
        as_json = request.content_type == "application/json" and request.can_read_body
        args = {**request.query, **(await request.json() if as_json else await request.post())}
        self.calls.append((method, args))
        fault = self._faults[method].pop(0) if self._faults[method] else None
        if fault == "hang":
            await self._closing.wait()
        if fault == 429:
            limited = {"ok": False, "error": "ratelimited"}
            return web.json_response(limited, status=429, headers={"Retry-After": "1"})
        if fault == 500:
            return web.Response(status=500, text="<html>Server error</html>")
        try:
            require(method in SCOPES, "unknown_method")
            token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
            require("Authorization" in request.headers, "not_authed")
            require(request.headers["Authorization"] == f"Bearer {token}", "invalid_auth")
            require(SCOPES[method] in (None, *self.scopes), "missing_scope")
            answer = {"ok": True, **getattr(self, "_" + method.replace(".", "_").lower())(args)}
        except Refused as error:
            answer = {"ok": False, "error": str(error)}
        if fault == "drop":
            request.transport.abort()
        if fault == "late 500":
            return web.Response(status=503, text="upstream timed out")
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(sorted(self.scopes))})

    def _channel(self, args, by_name=False):
        names = {name: id_ for id_, name in self.channels.items()} if by_name else {}
        channel = names.get(args["channel"].removeprefix("#"), args["channel"])
        require(channel in self.channels, "channel_not_found")
        return channel

    def _content(self, args):
        require(args.get("text") or args.get("blocks"), "no_text")
        require(len(args.get("text", "")) <= 4000, "msg_too_long")
        check_blocks(args.get("blocks", []))
        content = {"text": args.get("text", ""), "blocks": args.get("blocks", [])}
        # Slack drops metadata that it does not like, with only a warning.
        metadata = args.get("metadata") or {}
        if re.fullmatch(r"\w+", metadata.get("event_type", "")) and "event_payload" in metadata:
            content["metadata"] = metadata
        return content

    def _page(self, key, items, args):
        start = int(args.get("cursor") or 0)
        more = start + PAGE < len(items)
        shown = items[start : start + PAGE]
        if args.get("include_all_metadata") not in ("1", "true", True):
            shown = [{name: value for name, value in item.items() if name != "metadata"} for item in shown]
        cursor = str(start + PAGE) if more else ""
        return {key: shown, "has_more": more, "response_metadata": {"next_cursor": cursor}}

    def _auth_test(self, args):
        return {"team": "Data team", "team_id": "T0TEAM", "user": "rootcase", "bot_id": "B0BOT"}

    def _apps_connections_open(self, args):
        return {"url": f"ws://{self.address}/link"}

    def _chat_postmessage(self, args):
        message = {"channel": self._channel(args, by_name=True), "ts": self._ts(), **self._content(args)}
        # A reply to a message that is gone lands in the channel.
        if any(card["ts"] == args.get("thread_ts") for card in self.cards):
            message["thread_ts"] = args["thread_ts"]
        self.messages.append(message)
        return {"channel": message["channel"], "ts": message["ts"], "message": message}

    def _chat_postephemeral(self, args):
        self.ephemerals.append({"channel": self._channel(args), "user": args["user"], **self._content(args)})
        return {"message_ts": self._ts()}

    def _chat_update(self, args):
        key = (self._channel(args), args["ts"])
        message = next((each for each in self.messages if (each["channel"], each["ts"]) == key), None)
        require(message, "message_not_found")
        message.update(self._content(args))
        return {"channel": key[0], "ts": key[1]}

    def _conversations_history(self, args):
        channel, oldest = self._channel(args), float(args.get("oldest", 0))
        found = [each for each in self.cards if each["channel"] == channel and float(each["ts"]) > oldest]
        return self._page("messages", found[::-1], args)

    def _conversations_replies(self, args):
        key = (self._channel(args), args["ts"])
        parent = next((each for each in self.cards if (each["channel"], each["ts"]) == key), None)
        require(parent, "thread_not_found")
        return self._page("messages", [parent, *self.thread(parent)], args)

    def _conversations_list(self, args):
        return self._page("channels", [{"id": id_, "name": n} for id_, n in self.channels.items()], args)

    def _users_lookupbyemail(self, args):
        require(args["email"] in self.members, "users_not_found")
        return {"user": {"id": self.members[args["email"]]}}

    def _views_open(self, args):
        require(args["trigger_id"] in self._triggers, "invalid_trigger_id")
        self._triggers.remove(args["trigger_id"])
        view = args["view"] | {"id": f"V{next(self._numbers)}"}
        require(len(view["title"]["text"]) <= 24 and "submit" in view, "invalid_arguments")
        require(len(view.get("private_metadata", "")) <= 3000, "invalid_arguments")
        check_blocks(view["blocks"], most=100)
        self.views.append(view)
        return {"view": view}
