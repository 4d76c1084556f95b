"""Metrics, JSON logs and probes, of a real worker process."""

import json
import logging
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.runtime.client import Responder
from rootcase.runtime.connection.cluster import connect_cluster
from rootcase.runtime.json_logs import json_logs
from rootcase.runtime.probes import Readiness
from rootcase.starter.server.app import create_app
from rootcase.worker import task_queue
from support.temporal import CANARY, NULL_AMOUNT, python_process, retest

pytestmark = pytest.mark.anyio


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if self.path == "/v1/metrics":
                http.exported.append(ExportMetricsServiceRequest.FromString(body))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.exported = []
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        yield http
        http.shutdown()


async def test_a_worker_is_probed_measured_and_logged_until_sigterm(shop, settings, collector):
    retest(shop, NULL_AMOUNT)
    env = {
        "TEMPORAL_ADDRESS": settings.temporal.address,
        "ROOTCASE_LOG_FORMAT": "json",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
    }
    options = {"env": env, "cwd": shop.root, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with python_process("-m", "rootcase.worker", "--probe-port", 0, **options) as worker:
        port = next(found[1] for line in worker.stdout if (found := re.search(r"on port (\d+)", line)))
        for path in ("/healthz", "/readyz"):
            assert httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False).json() == {"status": "ok"}
        store = Store(settings.home)
        responder = Responder(await connect_cluster(settings), settings, store, task_queue(settings, store))
        [case] = await responder.investigate()
        worker.terminate()
        logged = worker.stdout.read()
        assert worker.wait() == 0

    lines = [json.loads(line) for line in logged.splitlines()]
    [verified] = [line for line in lines if line.get("activity") == "verify_invariants" and "outcome" in line]
    assert verified["outcome"] == "ok" and verified["workflow_id"].endswith(case.id)
    assert CANARY not in logged + str(collector.exported)

    [scope] = collector.exported[-1].resource_metrics[0].scope_metrics
    points = {
        (metric.name, *sorted(each.value.string_value for each in point.attributes)): point
        for metric in scope.metrics
        for point in getattr(metric, metric.WhichOneof("data")).data_points
    }
    assert points["rootcase.activity.duration", "ok", "verify_invariants", "warehouse"].count == 1
    assert points["rootcase.activity.duration", "diagnose", "llm", "ok"].count == 1
    assert points["rootcase.activity.wait", "outbound"].count == 2
    assert points["rootcase.activity.running", "warehouse"].as_int == 0
    assert points["rootcase.cases", "awaiting_verdict"].as_int == 1
    assert points["rootcase.writes.pending", "catalog"].as_int == 0


async def test_a_stopping_server_is_alive_and_not_ready(settings):
    responder = Responder(await connect_cluster(settings), settings, Store(settings.ensure_home()), "queue")
    readiness = Readiness(responder)
    transport = httpx.ASGITransport(create_app(responder, on_loopback=False, readiness=readiness))
    async with httpx.AsyncClient(transport=transport, base_url="http://pod") as http:
        assert (await http.get("/readyz")).status_code == 200
        readiness.stopping.set()
        ready, live = await http.get("/readyz"), await http.get("/healthz")
    assert (ready.status_code, ready.json(), live.status_code) == (503, {"status": "stopping"}, 200)


def test_logs_hold_no_secret_and_no_data(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-private")
    monkeypatch.setenv("DBT_ENV_SECRET_PW", "dbt-private")
    ours = logging.getLogger("rootcase.any")
    with json_logs(load_settings(tmp_path, {})):
        ours.warning("xoxb-private dbt-private\npostgresql://me:private@db Bearer private %s", CANARY)
        ours.debug("below the level")
        logging.getLogger("some.parser").warning("Cannot parse: where name = 'private'")
        try:
            int("private")
        except ValueError:
            ours.exception("It failed.")
    logged = capsys.readouterr().err
    masked, library, failed = map(json.loads, logged.splitlines())
    assert "private" not in logged and CANARY not in logged
    assert masked["message"].count("[masked]") == 5
    assert library["at"].startswith("test_observing.py:") and failed["error"] == "ValueError"
