"""Traces, as a loopback OTLP receiver gets them. Each runs in a process, as OTel's provider is global."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rootcase.errors import UserError
from rootcase.telemetry import tracing
from support.fake_anthropic import FakeAnthropic
from support.temporal import CANARY, DUPLICATE_EVENT, NULL_AMOUNT, python_process, retest

INVESTIGATE = """
import asyncio, pathlib, sys
from rootcase.cases.models.case import Verdict
from rootcase.config.settings import load_settings
from rootcase.worker import connect

async def main():
    async with connect(load_settings(pathlib.Path(sys.argv[1]))) as responder:
        for case in await responder.investigate():
            await responder.give_verdict(case.id, Verdict(decision="dismiss"))

asyncio.run(main())
print(*sys.modules)
"""


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            valid = (self.path, self.headers["content-type"]) == ("/v1/traces", "application/x-protobuf")
            if valid:
                http.exported += ExportTraceServiceRequest.FromString(body).resource_spans
            self.send_response(200 if valid else 400)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.exported = []
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        yield http
        http.shutdown()


def investigate(shop, env):
    with python_process("-c", INVESTIGATE, shop.root, env=env, stdout=subprocess.PIPE) as process:
        modules = process.communicate()[0].split()
    assert process.returncode == 0
    return modules


def test_each_incident_is_one_trace(shop, server, receiver):
    retest(shop, f"{NULL_AMOUNT}; {DUPLICATE_EVENT}")
    env = {
        "TEMPORAL_ADDRESS": server.address,
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{receiver.server_port}",
    }
    with FakeAnthropic() as api:
        investigate(shop, env | api.env)
    traces = {}
    for span in (span for each in receiver.exported for scope in each.scope_spans for span in scope.spans):
        traces.setdefault(span.trace_id, []).append(span)
    assert len(traces) == 2
    for spans in traces.values():
        assert [span.name for span in spans if not span.parent_span_id] == ["incident"]
        assert {span.name for span in spans} >= {
            *("RunWorkflow:Incident", "query", "chat claude-sonnet-5-6"),
            *("RunActivity:collect_evidence", "RunActivity:write_back", "RunActivity:apply_verdict"),
        }
    assert '"rootcase"' in str(receiver.exported[0].resource) and CANARY not in str(receiver.exported)


def test_nothing_slow_is_imported_when_it_is_not_used(shop, server):
    retest(shop, DUPLICATE_EVENT)
    modules = investigate(shop, {"TEMPORAL_ADDRESS": server.address})
    unused = {
        "opentelemetry.sdk",
        "opentelemetry.exporter",
        "anthropic",
        "great_expectations",
        "dbt",
        "rattler",
    }
    assert "temporalio" in modules and not unused.intersection(modules)


def test_grpc_export_is_refused(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with pytest.raises(UserError, match="http/protobuf"), tracing.exporting():
        pass
