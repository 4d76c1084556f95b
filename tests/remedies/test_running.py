"""A remedy's command or webhook, its settings, and the freshness SLA."""

import json
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import AssetContext, Case, Context, DbtOptions
from rootcase.cases.models.finding import Cause, Check
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.remedy import Remedy
from rootcase.cases.store import Store
from rootcase.config.remedies import RemedySettings
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.facts.definitions import definition
from rootcase.connectors.datahub.incidents import metadata_gaps
from rootcase.errors import UserError
from rootcase.remedies.running import MAX_OUTPUT, remedy_proposal, run_remedy
from rootcase.starter.doctor.parts import Setup
from rootcase.starter.doctor.remedies import remedies

TABLE = "urn:li:dataset:(urn:li:dataPlatform:duckdb,raw.orders,PROD)"
CAUSE = Cause(asset=TABLE, column="$(touch x)", kind="stale_table", grade="verified", summary="Stale.")
CASE = Case(
    id="c1",
    checks=[Check(id="urn:li:assertion:a", kind="assertion", name="a", assets=[TABLE])],
    causes=[CAUSE],
    remedies=[Remedy(id="backfill", kind="backfill", cause=CAUSE.key, title="Backfill")],
)


def run(folder, **runner):
    settings = load_settings(folder, {})
    settings.remedies = RemedySettings(run={"backfill": runner})
    return run_remedy(settings, CASE, remedy_proposal(CASE, CASE.remedies[0]))


def test_a_command_gets_the_facts_as_text_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ours-alone")
    monkeypatch.setenv("DB_PASSWORD", "correct-horse")
    code = """
import json, os, sys
assert "GITHUB_TOKEN" not in os.environ
print("noise\\n" * 100_000, json.load(sys.stdin)["column"], os.environ["ROOTCASE_COLUMN"])
sys.exit(os.environ["DB_PASSWORD"])
"""
    ran = run(tmp_path, command=[sys.executable, "-u", "-c", code])
    assert (ran.status, ran.outcome) == ("failed", "The command exited with status 1.")
    assert "$(touch x) $(touch x)" in ran.output and len(ran.output) <= MAX_OUTPUT
    assert "correct-horse" not in ran.output and not (tmp_path / "x").exists()


def test_a_command_that_hangs_or_is_missing_fails(tmp_path):
    hanging = [sys.executable, "-c", "import threading; threading.Event().wait()"]
    assert "limit of 0.2 s" in run(tmp_path, command=hanging, timeout_seconds=0.2).outcome
    assert run(tmp_path, command=["./missing"]).outcome.startswith("Cannot run ./missing")


@pytest.mark.parametrize(("answer", "status"), [(202, "applied"), (307, "failed"), (None, "unknown")])
def test_a_webhook_is_called_once(tmp_path, monkeypatch, answer, status):
    calls = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            calls.append((self.headers["Authorization"], body["asset"]))
            if answer:
                self.send_response(answer)
                self.send_header("Location", "/again")
                self.end_headers()

    monkeypatch.setenv("HOOK_AUTH", "let-me-in")
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        ran = run(tmp_path, webhook=f"http://127.0.0.1:{server.server_port}/run", token_env="HOOK_AUTH")
        server.shutdown()
    assert (ran.status, calls) == (status, [("Bearer let-me-in", TABLE)])


@pytest.mark.parametrize(
    ("toml", "told"),
    [
        ('[remedies.run.backfill]\ncommand = "make reload"', "list"),
        ("[remedies.run.backfill]\ntimeout_seconds = 5", "either `command` or `webhook`"),
        ("[remedies.run.backfill]\nshell = true", "command, webhook"),
        ('[remedies.run.reload]\ncommand = ["make"]', "'backfill'"),
        ('[remedies]\npre_approved = ["backfill"]', r"add \[remedies.run.backfill\]"),
        ('[temporal]\nui_url = "temporal.example"', "http://"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, toml, told):
    (tmp_path / "rootcase.toml").write_text(toml)
    with pytest.raises(UserError, match=told):
        load_settings(tmp_path, {})


@pytest.mark.parametrize(
    ("program", "status"), [(sys.executable, "ok"), ("./missing", "failed")], ids=["ok", "no"]
)
def test_the_doctor_looks_for_the_program(tmp_path, program, status):
    (tmp_path / "rootcase.toml").write_text(f"[remedies.run.backfill]\ncommand = ['{program}']")
    assert remedies(Setup(tmp_path, DbtOptions())).status == status


def test_a_stale_table_is_offered_half_of_its_sla(tmp_path):
    catalog = open_catalog(load_settings(tmp_path, {}), Store(tmp_path))
    catalog.emit([upsert(TABLE, models.DatasetPropertiesClass())])
    context = Context(origins=[AssetContext(id=TABLE, urn=TABLE, name="raw.orders", type="dataset")])
    assert metadata_gaps.suggest(catalog, None, CASE, context) == []

    metadata_gaps.apply(
        catalog, Proposal(id="p", kind="freshness_sla", summary="", subject=TABLE, value="1440")
    )
    [tighter] = metadata_gaps.suggest(catalog, None, CASE, context)
    assert tighter.summary.endswith("raw.orders from 24 hours to 12 hours.")
    metadata_gaps.apply(catalog, tighter)
    [info] = catalog.read(list(catalog.urns("assertion")), models.AssertionInfoClass).values()
    assert definition(info).sla == timedelta(hours=12)
