"""Bad input gets one clear message and exit status 2."""

import json
import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.cli import refused, rootcase


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("command", [["investigate"], ["validate"], ["show", "abc"], ["ack", "abc"]])
def test_no_dbt_project(tmp_path, command):
    assert "no dbt project" in refused(*command, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_without_json_the_message_is_on_stderr_alone(tmp_path):
    ran = rootcase("investigate", "--project", "missing", cwd=tmp_path, expect=2)
    assert ran.stdout == ""
    assert len(ran.stderr.splitlines()) == 1


def test_no_artifacts(shop):
    assert "no dbt artifacts" in refused("investigate", "--target-path", "elsewhere", cwd=shop.root)


def test_a_first_mistake_is_reported_before_temporal_is_looked_for(shop):
    env = {"ROOTCASE_TEMPORAL_CLI": "no-such-program"}
    assert "no dbt artifacts" in refused("investigate", "--target-path", "elsewhere", cwd=shop.root, env=env)
    assert "no-such-program" in refused("investigate", cwd=shop.root, env=env)


def test_stale_run_results(shop):
    shop.sql("delete from raw.customers where customer_id = 7")
    assert "stale" in refused("investigate", cwd=shop.root)
    assert rootcase("cases", "--json", cwd=shop.root, expect=0).json == {"incidents": []}


def test_a_command_that_ran_no_tests(shop):
    def keep_models(run):
        run["args"]["which"] = "run"
        run["results"] = [result for result in run["results"] if result["unique_id"].startswith("model.")]

    edit_json(shop.root / "target/run_results.json", keep_models)
    assert "ran no tests" in refused("investigate", cwd=shop.root)


def test_an_unsupported_warehouse(shop):
    shop.write({"other/profiles.yml": "shop: {target: dev, outputs: {dev: {}, live: {type: exasol}}}"})
    message = refused("investigate", "--profiles-dir", "other", "--target", "live", cwd=shop.root)
    assert "`exasol` is not supported" in message


@pytest.mark.parametrize("name", ["manifest.json", "run_results.json"])
def test_cut_off_json(shop, name):
    path = shop.root / "target" / name
    path.write_bytes(path.read_bytes()[:500])
    assert name in refused("investigate", cwd=shop.root)


def test_a_bad_playbook(shop):
    playbook = (
        "name: Orders\ninvariants:\n  - asset: raw.orders\n    meaning: One each.\n    uniqe: [order_id]\n"
    )
    shop.write({"playbooks/orders.yml": playbook})
    assert re.search(r"orders\.yml\D+5\b.*uniqe", refused("investigate", cwd=shop.root))


@pytest.mark.parametrize("command", ["show", "ack", "dismiss"])
def test_an_unknown_case(filed, command):
    assert "no case 'nope'" in refused(command, "nope", cwd=filed())


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["investigate", "--nope"], "--nope"),
        (["show"], "ID"),
        (["ack", "c0f", "--none", "--only", "x"], "not both"),
        (["serve", "--port", "70000"], "--port"),
        (["demo", "nope"], "tip_reconciliation"),
    ],
)
def test_a_wrong_command_line(tmp_path, arguments, named):
    assert named in refused(*arguments, cwd=tmp_path)


def test_a_port_in_use(filed):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen on port" in refused("serve", "--port", taken.getsockname()[1], cwd=filed())


def test_an_unexpected_failure_is_short_and_logged(filed, tmp_path):
    root = filed()
    with closing(sqlite3.connect(root / ".rootcase/cases.db")) as store, store:
        store.execute("UPDATE cases SET body = '{}'")
    ran = rootcase("cases", "--json", cwd=root, expect=2, env={"TMPDIR": str(tmp_path)})
    assert len(ran.stderr.splitlines()) == 1
    assert "Traceback" in Path(ran.json["error"].partition("The traceback is in ")[2]).read_text()
