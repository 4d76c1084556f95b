"""`rootcase connect`, and the doctor's view of DataHub, against the fake and a real `rootcase serve`."""

import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
import yaml
from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import DbtOptions, now
from rootcase.cases.store import Store
from rootcase.cases.store.tables import trigger_heartbeat
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.changes import millis, upsert
from rootcase.starter.datahub_action.pipeline_file import write_pipeline
from rootcase.starter.doctor.examination import examine
from rootcase.starter.doctor.parts import Setup
from support.cli import ROOTCASE, refused, rootcase
from support.fake_datahub import FakeDataHub
from support.fake_datahub.policies import ADMIN, EDITOR

SECRET = "a-secret-for-these-tests"


class Served:
    def __init__(self, root, hub, url, env):
        self.root, self.hub, self.url, self.env = root, hub, url, env
        self.store = Store(root / ".rootcase")
        self.catalog = open_catalog(load_settings(root, env), self.store)

    def connect(self, *arguments, expect, **env):
        command = ("connect", "--json", "--url", self.url, *arguments)
        ran = rootcase(*command, cwd=self.root, env=self.env | env, expect=expect)
        assert SECRET not in ran.stdout + ran.stderr and self.hub.token not in ran.stdout + ran.stderr
        return {part["part"]: part for part in ran.json["parts"]}


@pytest.fixture(scope="module")
def served(built_shop, tmp_path_factory):
    root = built_shop.copy(tmp_path_factory.mktemp("served") / "my shop").root
    with FakeDataHub() as hub:
        env = hub.env | {"ROOTCASE_WEBHOOK_SECRET": SECRET, "ROOTCASE_BATCH_SECONDS": "0.1"}
        command = [ROOTCASE, "serve", "--port", "0", "--json"]
        with subprocess.Popen(command, cwd=root, env=os.environ | env, stdout=subprocess.PIPE) as serve:
            try:
                ready = b"".join(iter(serve.stdout.readline, b"}\n") if serve.stdout.peek() else ()) + b"}"
                yield Served(root, hub, json.loads(ready)["url"], env)
            finally:
                serve.terminate()


@contextmanager
def action_running(served):
    """The real action, handed each write to the fake as a change log, in Kafka's place."""
    from datahub_actions.event.event_envelope import EventEnvelope
    from datahub_actions.event.event_registry import MetadataChangeLogEvent

    from rootcase.starter.datahub_action.plugin import ActionConfig, RootcaseAction

    action = RootcaseAction(ActionConfig(url=served.url), SECRET)
    stop, accepted = threading.Event(), served.hub.storage.accepted

    def relay(offset):
        while not stop.wait(0.1):
            for proposal in accepted[offset:]:
                offset += 1
                if proposal["changeType"] == "UPSERT":
                    log = models.MetadataChangeLogClass.from_obj(post_json_transform(proposal))
                    event = MetadataChangeLogEvent.from_class(log)
                    action.act(EventEnvelope("MetadataChangeLogEvent_v1", event, {}))

    thread = threading.Thread(target=relay, args=(len(accepted),))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        action.close()


def statuses(parts):
    return {name: part["status"] for name, part in parts.items()}


def test_it_publishes_writes_the_pipeline_and_proves_both_paths(served):
    with action_running(served):
        parts = served.connect(expect=0)
    assert statuses(parts) == dict.fromkeys(("catalog", "publish", "pipeline", "webhook", "action"), "ok")
    assert any("order_lines" in urn for urn in served.catalog.urns("dataset"))

    text = (served.root / "datahub-action.yml").read_text()
    assert served.url in yaml.safe_load(text)["action"]["config"]["url"]
    assert SECRET not in text and served.hub.token not in text

    visible = [urn for kind in ("assertion", "dataset", "incident") for urn in served.catalog.urns(kind)]
    assert not [urn for urn in visible if "test-event" in urn]
    assert served.store.list() == []
    doctor = rootcase("doctor", "trigger", "--json", cwd=served.root, env=served.env, expect=0)
    assert doctor.json["parts"][-1]["status"] == "ok"


def test_an_action_that_is_not_running_is_named(served):
    parts = served.connect("--wait", "4", expect=1)
    assert (parts["webhook"]["status"], parts["action"]["status"]) == ("ok", "failed")
    assert "datahub actions -c" in parts["action"]["fix"]


def test_a_wrong_secret_and_a_wrong_token_are_each_named(served):
    parts = served.connect(expect=1, ROOTCASE_WEBHOOK_SECRET="another", DATAHUB_GMS_TOKEN="expired")
    assert "another webhook secret" in parts["webhook"]["detail"]
    assert "refused the token" in parts["catalog"]["detail"]
    assert (parts["publish"]["status"], parts["action"]["status"]) == ("skipped", "skipped")


def test_a_server_of_another_home_is_named(served, tmp_path):
    parts = served.connect("--wait", "1", "--project", tmp_path, "--no-pipeline", expect=1)
    assert "ROOTCASE_HOME" in parts["webhook"]["fix"]
    assert (parts["publish"]["status"], parts["pipeline"]["status"]) == ("off", "off")


def test_a_server_that_is_not_running_is_named(served):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        parts = served.connect("--url", f"http://127.0.0.1:{port}", "--no-pipeline", expect=1)
    assert f"rootcase serve --port {port}" in parts["webhook"]["fix"]


def test_bad_input_is_refused_before_anything_is_written(shop, hub):
    with_password = hub.url.replace("//", "//me:hunter2@")
    assert "hunter2" not in refused("connect", "--url", with_password, cwd=shop.root)
    assert "DATAHUB_GMS_URL" in refused(
        "connect", "--url", hub.url, cwd=shop.root, env={"DATAHUB_GMS_URL": ""}
    )
    assert hub.requests == []
    assert not (shop.root / "datahub-action.yml").exists()


def test_only_an_unedited_pipeline_file_is_replaced(tmp_path):
    path = tmp_path / "action.yml"
    write_pipeline(path, "name: one\n", force=False)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert "up to date" in write_pipeline(path, "name: one\n", force=False).detail
    assert "Replaced" in write_pipeline(path, "name: two\n", force=False).detail

    for number, edited in enumerate((path.read_text().replace("two", "mine"), path.read_text() + "a: 1"), 1):
        path.write_text(edited)
        assert write_pipeline(path, "name: three\n", force=False).status == "warning"
        assert path.read_text() == edited
        write_pipeline(path, "name: three\n", force=True)
        assert yaml.safe_load(path.read_text()) == {"name": "three"}
        assert (tmp_path / f"action.yml.{number}.bak").read_text() == edited


@pytest.fixture
def hub(monkeypatch):
    with FakeDataHub() as running:
        for name, value in (running.env | {"ROOTCASE_WEBHOOK_SECRET": SECRET}).items():
            monkeypatch.setenv(name, value)
        yield running


def health(root, part):
    return dict(examine(Setup(root, DbtOptions()), [part]))[part]


def test_the_doctor_checks_version_reach_and_token(hub, tmp_path, monkeypatch):
    assert "DataHub v1.6" in health(tmp_path, "catalog").detail
    hub.fail(200, path="/config", body={"versions": {"acryldata/datahub": {"version": "v0.15.0"}}})
    assert "Upgrade" in health(tmp_path, "catalog").fix
    hub.fail(200, path="/config", body="<html>The web UI</html>")
    assert "not to its web UI" in health(tmp_path, "catalog").fix
    hub.fail("drop", 3)
    assert "cannot be reached" in health(tmp_path, "catalog").detail
    monkeypatch.delenv("DATAHUB_GMS_TOKEN")
    assert "needs a token" in health(tmp_path, "catalog").detail


@pytest.mark.parametrize(
    ("rights", "status", "detail"),
    [
        (EDITOR, "failed", "write incident, assertion and mlModel."),
        (ADMIN._replace(manage_structured_properties=False), "warning", "write structuredProperty."),
        # An assertion also takes the right to edit the dataset that it is on.
        (ADMIN._replace(edit_entity=ADMIN.edit_entity - {"dataset"}), "warning", "write dataset."),
        (ADMIN, "ok", "accepts the token."),
    ],
)
def test_the_doctor_tests_the_right_to_write_and_leaves_nothing(hub, tmp_path, rights, status, detail):
    hub.rights = rights
    found = health(tmp_path, "catalog")
    assert found.status == status and found.detail.endswith(detail)
    assert ("Edit Entity on all resources" in found.fix) == (status != "ok")
    assert (hub.storage.accepted, hub.storage.entities) == ([], {})


def test_the_doctor_needs_no_dbt_project_beside_datahub(hub, tmp_path):
    found = {name: each.status for name, each in examine(Setup(tmp_path, DbtOptions()), ["baseline"])}
    assert [found[name] for name in ("project", "artifacts", "baseline")] == ["off"] * 3


def test_the_doctor_warns_of_a_short_secret_and_of_no_event(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("ROOTCASE_WEBHOOK_SECRET", "short")
    assert [health(tmp_path, part).status for part in ("webhook", "trigger")] == ["warning", "warning"]


@pytest.mark.parametrize(
    ("event_hours", "run_hours", "status"),
    [(3, 4, "ok"), (3, 3, "ok"), (3, 0, "ok"), (3, 2, "failed"), (50, 60, "warning"), (50, 2, "failed")],
)
def test_the_doctor_notices_a_silent_trigger(hub, tmp_path, monkeypatch, event_hours, run_hours, status):
    store, urn = Store(tmp_path / ".rootcase"), "urn:li:assertion:nightly"
    with monkeypatch.context() as earlier:
        earlier.setattr(trigger_heartbeat, "now", lambda: now() - timedelta(hours=event_hours))
        trigger_heartbeat.record_event(store)
    run = models.AssertionRunEventClass(
        timestampMillis=millis(now() - timedelta(hours=run_hours)),
        runId="last-night",
        assertionUrn=urn,
        asserteeUrn="urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.main.orders,PROD)",
        status="COMPLETE",
    )
    catalog = open_catalog(load_settings(tmp_path), store)
    catalog.emit([upsert(urn, models.StatusClass(removed=False)), upsert(urn, run)])
    found = health(tmp_path, "trigger")
    assert (found.status, urn in found.detail) == (status, status == "failed")
