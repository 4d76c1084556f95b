"""The whole loop through the command line, on real dbt, Temporal and GX."""

import json
import signal
import subprocess
import urllib.error
import urllib.request

import duckdb
import pytest

from support.cli import ROOTCASE, refused, rootcase
from support.fake_anthropic import FakeAnthropic

DEDUPLICATE = "create or replace table raw.customers as select distinct * from raw.customers"
DUPLICATE = "insert into raw.customers select * from raw.customers where customer_id = 3"


def get(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, headers=headers), timeout=30) as response:
        return response.read()


def read_object(stream):
    text = ""
    while line := stream.readline():
        text += line
        if line == "}\n":
            break
    return json.loads(text)


def test_from_failure_through_promotion_to_recurrence(shop):
    with FakeAnthropic() as api:

        def run(*arguments, expect):
            return rootcase(
                *arguments, "--project", shop.root, cwd=shop.root.parent, expect=expect, env=api.env
            )

        investigated = run("investigate", "--json", expect=1)
        (first,) = investigated.json["incidents"]
        assert (first["status"], first["grade"]) == ("awaiting_verdict", "proven")
        assert [cause["asset"] for cause in first["causes"]] == ["source.shop.raw.customers"]
        assert "exposure.shop.weekly_report" in first["blast_radius"]
        assert first["diagnosis_by"].startswith("claude-")
        assert first["id"] in investigated.stderr

        script = run("show", first["id"], "--sql", expect=0).stdout
        assert "@example.com" not in script + investigated.stdout + json.dumps(api.requests)
        with duckdb.connect(shop.database, read_only=True) as warehouse:
            warehouse.execute(script)

        acknowledged = run(
            "ack", first["id"], "--only", first["promotable"][0]["id"], "--json", expect=0
        ).json
        (urn,) = acknowledged["promoted"]
        assert acknowledged["status"] == "acknowledged"
        assert "already acknowledged" in run("ack", first["id"], expect=0).stderr
        assert "already acknowledged" in refused("dismiss", first["id"], cwd=shop.root)

        repeated = run("investigate", expect=1)
        assert "waits for its verdict" not in repeated.stdout
        assert ["investigated before" in each.stderr for each in (investigated, repeated)] == [False, True]

        shop.sql(DEDUPLICATE)
        shop.dbt("build", expect=0)
        assert run("investigate", "--json", expect=0).json == {"incidents": [], "resolved": [first["id"]]}
        assert "1 of 1 assertion passed" in run("validate", expect=0).stdout

        shop.sql(DUPLICATE)
        validated = run("validate", "--json", expect=1).json
        assert [(ran["urn"], ran["passed"]) for ran in validated["assertions"]] == [(urn, False)]
        (second,) = validated["incidents"]
        assert (second["recurrence_of"], second["cost"]["llm_calls"], len(api.requests)) == (
            first["id"],
            0,
            1,
        )

    shop.sql("alter table raw.customers rename to gone")
    assert "could not run" in refused("validate", cwd=shop.root)

    assert urn in rootcase("assertions", cwd=shop.root, expect=0).stdout
    assert rootcase("retire", urn, "--json", cwd=shop.root, expect=0).json["retired_at"]
    assert rootcase("validate", "--json", cwd=shop.root, expect=0).json["assertions"] == []


def test_commands_join_serve(shop):
    command = [ROOTCASE, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=shop.root, stdout=subprocess.PIPE, text=True) as serve:
        try:
            ready = read_object(serve.stdout)
            assert json.loads(get(ready["url"] + "/healthz")) == {"status": "ok"}
            assert b"<html" in get(ready["temporal_ui"]).lower()
            for address in (ready["url"] + "/api/cases", ready["temporal_ui"]):
                with pytest.raises(urllib.error.HTTPError, match="400"):
                    get(address, Host="elsewhere.example")

            shown = rootcase("investigate", cwd=shop.root, expect=1).stdout
            assert "PROVEN" in shown
            assert ready["temporal_ui"] in shown
            token = "Bearer " + ready["console"].partition("#token=")[2]
            (case,) = json.loads(get(ready["url"] + "/api/cases", Authorization=token))["incidents"]

            assert "nope" in refused("ack", case["id"], "--only", "nope", cwd=shop.root)
            arguments = ("dismiss", case["id"], "--reason", "Known", "--by", "platform", "--json")
            dismissed = rootcase(*arguments, cwd=shop.root, expect=0).json
            assert (dismissed["status"], dismissed["promoted"]) == ("dismissed", [])
            assert dismissed["verdict"].items() >= {"reason": "Known", "by": "platform"}.items()
        finally:
            serve.terminate()
        assert (serve.wait(60), serve.stdout.read()) == (0, "")
    with pytest.raises(urllib.error.URLError):
        get(ready["temporal_ui"])


def test_an_interrupted_investigation_is_taken_up_again(shop):
    # While the warehouse is locked, the command is sure to be waiting when the signal comes.
    with (
        duckdb.connect(shop.database),
        subprocess.Popen([ROOTCASE, "investigate"], cwd=shop.root, stderr=subprocess.PIPE, text=True) as run,
    ):
        assert any(line.startswith("case") for line in iter(run.stderr.readline, ""))
        run.send_signal(signal.SIGTERM)
        said = run.stderr.read()
    assert run.returncode == 130
    assert "Interrupted" in said
    assert "Traceback" not in said

    assert "rootcase serve" in rootcase("investigate", cwd=shop.root, expect=1).stdout
    (case,) = rootcase("cases", "--json", cwd=shop.root, expect=0).json["incidents"]
    acknowledged = rootcase("ack", case["id"], "--none", "--json", cwd=shop.root, expect=0).json
    assert (acknowledged["status"], acknowledged["promoted"]) == ("acknowledged", [])
