"""A loopback dbt Cloud: the runs and artifacts of its Administrative API v2, and its signed events."""

import hashlib
import hmac
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

ACCOUNT, TOKEN, SECRET = 42, "dbtc_token-for-the-fake", "secret-of-the-webhook"
SET_UP = ("Clone git repository", "Create profile from connection DuckDB", "Invoke dbt with `dbt deps`")


def event(run, kind="job.run.completed", account=ACCOUNT, secret=SECRET):
    """The arguments of the POST that dbt Cloud sends."""
    data = {"jobId": "7", "runId": str(run), "runStatus": "Errored", "runStatusCode": 20}
    body = json.dumps({"accountId": account, "eventId": "wev_1", "eventType": kind, "data": data}).encode()
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {"content": body, "headers": {"Authorization": signature}}


class FakeDbtCloud:
    def __init__(self):
        self.steps, self.running, self.statuses = {}, set(), []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.env = {
            "DBT_CLOUD_URL": f"http://127.0.0.1:{self._server.server_port}",
            "DBT_CLOUD_ACCOUNT_ID": str(ACCOUNT),
            "DBT_CLOUD_API_TOKEN": TOKEN,
            "DBT_CLOUD_WEBHOOK_SECRET": SECRET,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def step(self, run, project, *command):
        """Run dbt, and keep what it leaves as the run's next step."""
        project.dbt(*command)
        found = (project.root / "target" / name for name in ("manifest.json", "run_results.json"))
        steps = self.steps.setdefault(run, [(name, {}) for name in SET_UP])
        steps.append((f"Invoke dbt with `dbt {' '.join(command)}`", {p.name: p.read_bytes() for p in found}))

    def answer(self, path, query):
        found = re.fullmatch(rf"/api/v2/accounts/{ACCOUNT}/runs/(\d+)/(?:artifacts/(.+))?", path)
        if not found or (steps := self.steps.get(run := int(found[1]))) is None:
            return None
        if found[2]:  # Steps count from 1, and the last is the default.
            index = int(query.get("step", [len(steps)])[0])
            return steps[index - 1][1].get(found[2]) if 1 <= index <= len(steps) else None
        listed = [{"index": index, "name": name} for index, (name, _) in enumerate(steps, 1)]
        related = "run_steps" in query.get("include_related", [""])[0]
        data = {"id": run, "is_complete": run not in self.running, "run_steps": listed if related else []}
        return json.dumps({"status": {"code": 200, "is_success": True}, "data": data}).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fake, url = self.server.fake, urlsplit(self.path)
        if fake.statuses:
            status, body = fake.statuses.pop(0), None
        elif self.headers.get("Authorization") not in (f"Bearer {TOKEN}", f"Token {TOKEN}"):
            status, body = 401, None
        else:
            body = fake.answer(url.path, parse_qs(url.query))
            status = 200 if body else 404
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body or json.dumps({"status": {"code": status, "is_success": False}}).encode())

    def log_message(self, *_):
        pass
