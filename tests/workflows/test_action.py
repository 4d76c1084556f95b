"""DataHub's own Actions pipeline, on librdkafka's mock broker and a stub schema registry."""

import asyncio
import io
import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path

import fastavro
import pytest
from confluent_kafka import Producer
from datahub.configuration.config_loader import load_config_file
from datahub.metadata.schema_classes import MetadataChangeLogClass
from datahub_actions.event.event_envelope import EventEnvelope
from datahub_actions.pipeline.pipeline import Pipeline

from rootcase.errors import TransientError
from rootcase.starter.datahub_action.events import pipeline_file
from rootcase.starter.datahub_action.plugin import RootcaseAction
from support.events import ASSERTION, SECRET, TABLE, assertion_run, change_log, served
from support.temporal import eventually, filed_incidents

FROM_THE_START = {"auto.offset.reset": "earliest", "log_level": 0}
SCHEMAS = [
    (files("datahub.metadata") / "schemas" / f"{name}.avsc").read_text()
    for name in ("MetadataChangeLog", "PlatformEvent")
]


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("ROOTCASE_WEBHOOK_SECRET", SECRET)


@contextmanager
def stub(answer):
    """A loopback server. `answer` takes a path and a body, and gives a status and JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, value = answer(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            body = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def registry(path, _):
    if not path.startswith("/schemas/ids/"):
        return 404, {"error_code": 404, "message": "Not found"}
    return 200, {"schema": SCHEMAS[int(path.partition("?")[0].rpartition("/")[2]) - 1]}


def avro(schema_id, record):
    message = io.BytesIO()
    message.write(b"\0" + schema_id.to_bytes(4, "big"))
    fastavro.schemaless_writer(message, json.loads(SCHEMAS[schema_id - 1]), record)
    return message.getvalue()


def produce(producer):
    log, change = (envelope["event"] for envelope in assertion_run("FAILURE", "a"))
    record = MetadataChangeLogClass.from_obj(log).to_obj(tuples=True)
    producer.produce("MetadataChangeLog_Timeseries_v1", avro(1, record))
    change["parameters"]["runId"], change["entityUrn"] = "b", f"{ASSERTION}-other"
    payload = {"value": json.dumps(change).encode(), "contentType": "application/json"}
    record = {"header": {"timestampMillis": 1}, "name": "entityChangeEvent", "payload": payload}
    producer.produce("PlatformEvent_v1", avro(2, record))
    tags = MetadataChangeLogClass.from_obj(change_log(TABLE, "globalTags", {"tags": []})["event"])
    producer.produce("MetadataChangeLog_Versioned_v1", avro(1, tags.to_obj(tuples=True)))
    assert producer.flush(30) == 0


@pytest.mark.anyio
async def test_kafka_events_become_filed_incidents(tmp_path, server):
    producer = Producer({"test.mock.num.brokers": 1})
    [broker] = producer.list_topics(timeout=30).brokers.values()
    produce(producer)
    async with served(tmp_path, server) as hook:
        with stub(registry) as registry_url:
            path = tmp_path / "action.yml"
            bootstrap = f"{broker.host}:{broker.port}"
            path.write_text(pipeline_file(hook.url, bootstrap=bootstrap, schema_registry_url=registry_url))
            config = load_config_file(path)
            config["source"]["config"]["connection"]["consumer_config"] |= FROM_THE_START
            config["options"]["failed_events_dir"] = str(tmp_path / "failed")
            pipeline = Pipeline.create(config)
            running = asyncio.create_task(asyncio.to_thread(pipeline.run))

            def filed():
                return {check.id for case in hook.store.list(["awaiting_verdict"]) for check in case.checks}

            try:
                await eventually(lambda: running.done() or len(filed()) == 2, 40)
            finally:
                pipeline.source.running = False
                await running
                pipeline.stop()
        assert filed() == {ASSERTION, f"{ASSERTION}-other"}
        assert {case.incident_urn for case in await hook.drained()} == filed_incidents(hook.store)


def forward(envelope, statuses, retry_seconds=30):
    """The bodies that a webhook with these answers receives."""
    bodies = []

    def answer(_, body):
        bodies.append(json.loads(body))
        return statuses[min(len(bodies), len(statuses)) - 1], {}

    with stub(answer) as url:
        action = RootcaseAction.create({"url": url, "retry_seconds": retry_seconds}, None)
        action.act(EventEnvelope.from_json(json.dumps(envelope)))
    return bodies


def test_the_action_retries_and_never_drops_an_event_silently(caplog):
    failure = assertion_run("FAILURE", "a")[0]
    assert len(forward(failure, [503, 302, 202])) == 3
    with pytest.raises(TransientError, match="401"):
        forward(failure, [401], retry_seconds=0.6)
    assert len(forward(failure, [400])) == 1 and f"refused the event of {ASSERTION}" in caplog.text
    assert forward(change_log(TABLE, "globalTags", {"tags": []}), [202]) == []


def test_a_wide_schema_is_cut_to_fit():
    wide = {"fields": ["x" * 600_000]}
    [sent] = forward(change_log(TABLE, "schemaMetadata", wide, previous=wide), [202])
    assert "aspect" in sent["event"] and "previousAspectValue" not in sent["event"]


def test_the_plugin_loads_little_of_rootcase():
    code = "import sys, rootcase.starter.datahub_action.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name.rpartition(".")[2] for name in loaded if name.startswith("rootcase.")}
    assert ours == {"errors", "starter", "datahub_action", "events", "plugin"}


def test_the_shipped_pipeline_file_is_the_generated_one():
    assert (Path(__file__).parents[2] / "deploy" / "datahub-action.yml").read_text() == pipeline_file()
