"""The HTTP side of the fake, and the handles that a test scripts it with."""

import json
import secrets
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.fake_datahub.endpoints import answer
from support.fake_datahub.model import Refusal
from support.fake_datahub.policies import ADMIN
from support.fake_datahub.storage import Storage


@dataclass
class Failure:
    status: int | str
    times: float
    path: str
    retry_after: object
    applied: bool
    body: object


class FakeDataHub:
    """`with FakeDataHub() as hub`, then point a client at `hub.url` with `hub.token`, or use `hub.env`.

    `index_lag` is the seconds before edges, listings, timeseries and the server's own writes show a
    change. No page is longer than `max_page`. With `version=(1, 5)` it has that release's limits.
    `rights` are those of the token's user.
    """

    def __init__(self, *, index_lag=0.0, max_page=1000, version=(1, 6)):
        self.token = secrets.token_urlsafe(24)
        self.index_lag = index_lag
        self.max_page = max_page
        self.version = version
        self.rights = ADMIN
        self.storage = Storage()
        self.requests = []
        self._failures = []
        self._lock = threading.RLock()
        self._closing = threading.Event()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"DATAHUB_GMS_URL": self.url, "DATAHUB_GMS_TOKEN": self.token}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, status, times=1, *, path="", retry_after=None, applied=False, body=None):
        """Answer the next requests whose URL holds `path` with a status, or "drop" or "hang" them.

        With `applied`, the request takes effect and only its answer is lost. `times` may be math.inf.
        """
        with self._lock:
            self._failures.append(Failure(status, times, path, retry_after, applied, body))

    def recover(self):
        with self._lock:
            self._failures.clear()

    @contextmanager
    def lagging(self):
        """The indexes show nothing that is written inside this block until it ends."""
        with self._lock:
            self.storage.index(0)
            usual, self.index_lag = self.index_lag, float("inf")
        try:
            yield
        finally:
            with self._lock:
                self.index_lag = usual
                self.storage.index(0)

    def aspect(self, urn, name):
        """The stored JSON, or None."""
        with self._lock:
            self.storage.index(self.index_lag)
            return self.storage.latest(urn, name)

    def urns(self, entity_type):
        with self._lock:
            return sorted(urn for urn in self.storage.entities if urn.startswith(f"urn:li:{entity_type}:"))

    def plant(self, urn, name, value):
        """Store JSON unchecked and with no edges, as a newer server might hold it."""
        with self._lock:
            self.storage.put(urn, name, value, [])

    def _respond(self, method, target, headers, content):
        with self._lock:
            self.requests.append((method, target))
            failure = next((f for f in self._failures if f.times > 0 and f.path in target), None)
            if failure is None:
                return *self._serve(method, target, headers, content), None
            failure.times -= 1
            if failure.applied:
                self._serve(method, target, headers, content)
        if failure.status == "hang":
            self._closing.wait()
        return failure.status, failure.body or {"message": "A scripted failure."}, failure.retry_after

    def _serve(self, method, target, headers, content):
        url = urlsplit(target)
        if url.path != "/config" and headers.get("Authorization") != f"Bearer {self.token}":
            return 401, "Unauthorized to perform this action."
        self.storage.index(self.index_lag)
        try:
            return 200, answer(self, method, url.path, parse_qs(url.query), json.loads(content or "null"))
        except Refusal as refusal:
            return refusal.status, {"status": refusal.status, "message": str(refusal)}
        except (KeyError, TypeError, ValueError) as error:
            return 400, {"status": 400, "message": f"Malformed request: {error!r}"}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, retry_after = self.server.hub._respond(self.command, self.path, self.headers, content)
        if status in ("drop", "hang"):
            return
        is_page = isinstance(body, str)
        payload = (body if is_page else json.dumps(body)).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if is_page else "application/json")
            self.send_header("Content-Length", str(len(payload)))
            if retry_after is not None:
                self.send_header("Retry-After", str(retry_after))
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST = _handle

    def log_message(self, *arguments):
        pass
