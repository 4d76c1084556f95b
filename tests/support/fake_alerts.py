"""A webhook's receiver, PagerDuty's Events API v2 and a Teams workflow on loopback, with their contracts."""

import base64
import hashlib
import hmac
import json
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.fake_slack import Refused, nodes, require

TOKEN = "url-token-5e1f0c"
SECRET = "whsec_" + base64.b64encode(b"a key that only these tests use!").decode()
KEY, OTHER_KEY = "0123456789abcdef" * 2, "fedcba9876543210" * 2


class _Fake:
    def __init__(self):
        self.requests, self.taken = [], []
        """Every request's headers and bytes, and the bodies that were accepted."""
        self.statuses, self.down, self.answer_headers = [], None, {}
        """What the next requests are answered, where None lets one through, and what all are."""
        self.answers_to_lose = 0
        self._awake = threading.Event()
        self._awake.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/invoke?sig={TOKEN}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.recover()
        self._server.shutdown()
        self._server.server_close()

    def hang(self):
        self._awake.clear()

    def recover(self):
        self.down = None
        self._awake.set()

    def answer(self, path, headers, raw):
        """The status, or None to drop the connection."""
        self.requests.append((headers, raw))
        if not self._awake.is_set():
            self._awake.wait()
            return None
        if status := self.down or (self.statuses and self.statuses.pop(0)):
            return status
        try:
            require(headers["Content-Type"] == "application/json", 415)
            self.take(path, headers, raw, body := json.loads(raw))
        except Refused as refusal:
            return refusal.args[0]
        except (KeyError, ValueError):
            return 400
        self.taken.append(body)
        if self.answers_to_lose:
            self.answers_to_lose -= 1
            return None
        return 202


class FakeWebhook(_Fake):
    """Verifies as the Standard Webhooks specification says."""

    secret = SECRET

    @property
    def env(self):
        return {"ROOTCASE_ALERT_URL": self.url, "ROOTCASE_ALERT_SECRET": SECRET}

    @property
    def events(self):
        return [body["event"] for body in self.taken]

    def take(self, path, headers, raw, body):
        require(self.origin + path == self.url, 404)
        require(set(body) == {"event", "incident"}, 400)
        id_, at = headers["webhook-id"], headers["webhook-timestamp"]
        require(id_ and "." not in id_ and abs(int(at) - time.time()) < 300, 400)
        if self.secret:
            key = base64.b64decode(self.secret.removeprefix("whsec_"))
            digest = hmac.new(key, b".".join((id_.encode(), at.encode(), raw)), hashlib.sha256).digest()
            require(
                "v1," + base64.b64encode(digest).decode() in headers.get("webhook-signature", "").split(), 401
            )


class FakePagerDuty(_Fake):
    def __init__(self):
        super().__init__()
        self.alerts = []
        self.env = {"ROOTCASE_PAGERDUTY_KEY": KEY, "ROOTCASE_PAGERDUTY_URL": self.origin}

    @property
    def events(self):
        return [body["event_action"] for body in self.taken]

    def take(self, path, headers, raw, body):
        require(path == "/v2/enqueue", 404)
        require(len(raw) <= 512 * 1024 and body["routing_key"] in (KEY, OTHER_KEY), 400)
        require(len(body["dedup_key"]) <= 255, 400)
        state = {"trigger": "triggered", "acknowledge": "acknowledged", "resolve": "resolved"}[
            body["event_action"]
        ]
        name = (body["routing_key"], body["dedup_key"])
        alert = next((a for a in self.alerts if a["name"] == name and a["state"] != "resolved"), None)
        if state == "triggered":
            payload = body["payload"]
            require(0 < len(payload["summary"]) <= 1024 and payload["source"], 400)
            require(payload["severity"] in ("critical", "error", "warning", "info"), 400)
            datetime.fromisoformat(payload["timestamp"])
            if not alert:
                self.alerts.append({"name": name, "state": state})
        elif alert:  # With no open alert under that routing key, the event is accepted and dropped.
            alert["state"] = state


class FakeTeams(_Fake):
    @property
    def env(self):
        return {"ROOTCASE_TEAMS_URL": self.url}

    @property
    def cards(self):
        return [body["attachments"][0]["content"] for body in self.taken]

    @property
    def events(self):
        return [runs(card)[0].partition(":")[0].lower() for card in self.cards]

    def take(self, path, headers, raw, body):
        require(self.origin + path == self.url and "Authorization" not in headers, 401)
        require(len(raw) <= 28_000, 413)
        [attachment] = body["attachments"]
        require(body["type"] == "message", 400)
        require(attachment["contentType"] == "application/vnd.microsoft.card.adaptive", 400)
        card = attachment["content"]
        require(card["type"] == "AdaptiveCard" and "1.2" <= card["version"] <= "1.5", 400)
        require(all(runs(card)) and all(each["type"] == "Action.OpenUrl" for each in card["actions"]), 400)


def runs(card):
    """The texts of a card that are not read as Markdown."""
    return [node["text"] for node in nodes(card) if node.get("type") == "TextRun"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fake, raw = self.server.fake, self.rfile.read(int(self.headers["Content-Length"]))
        if status := fake.answer(self.path, self.headers, raw):
            self.send_response(status)
            for name, value in fake.answer_headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(self.path.encode() + raw)  # A server's error can quote what it was sent.

    def do_GET(self):
        """A login page."""
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass
