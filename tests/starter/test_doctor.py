import socket
from datetime import timedelta

import duckdb
import pytest

from rootcase.cases.models.case import DbtOptions, now
from rootcase.cases.store import Store
from rootcase.proof.baseline.records import Baseline, Healthy
from rootcase.starter.doctor.examination import PARTS, examine
from rootcase.starter.doctor.parts import Setup
from support.cli import refused, rootcase
from support.fake_anthropic import FakeAnthropic
from support.temporal import dev_server


def health(project, part):
    return dict(examine(Setup(project.root, DbtOptions()), [part]))[part]


def files_in(root):
    return {path: path.read_bytes() if path.is_file() else None for path in root.rglob("*")}


@pytest.fixture
def closed_port():
    """Ours for the length of the test, and refusing connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_new_project_is_well_and_nothing_is_changed_or_downloaded(shop, tmp_path):
    before = files_in(tmp_path)
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PATH": str(tmp_path)}
    found = rootcase("doctor", "--json", cwd=shop.root, env=env, expect=0).json
    by_status = {}
    for part in found["parts"]:
        by_status.setdefault(part["status"], set()).add(part["part"])
    assert by_status == {
        "ok": {"settings", "project", "artifacts", "warehouse", "store", "guardrail", "catalog"},
        "off": {
            "playbooks",
            "baseline",
            "webhook",
            "trigger",
            "llm",
            "slack",
            "alerts",
            "github",
            "remedies",
            "traces",
        },
        "warning": {"temporal"},
    }
    assert found["ok"]
    assert files_in(tmp_path) == before


def test_an_existing_store_is_left_as_it_is(shop):
    Store(shop.root / ".rootcase")
    before = files_in(shop.root)
    assert len(list(examine(Setup(shop.root, DbtOptions())))) == len(PARTS)
    assert files_in(shop.root) == before


def test_a_fault_is_reported_once_with_its_fix(shop):
    (shop.root / "target" / "manifest.json").unlink()
    shown = " ".join(rootcase("doctor", cwd=shop.root, expect=1).stdout.split())
    assert "Run `dbt build` first" in shown
    assert "warehouse skipped Waits for `artifacts`" in shown
    assert shown.endswith("Failed: artifacts.")


def test_an_unknown_part_is_refused(shop):
    assert "temporal" in refused("doctor", "temporl", cwd=shop.root)


@pytest.mark.parametrize(
    ("file", "text", "part", "status", "words"),
    [
        ("rootcase.toml", "[doctor]\nsilent_hours = 0", "settings", "failed", "silent_hours"),
        ("dbt_project.yml", "- a list", "project", "failed", "dbt debug"),
        ("target/run_results.json", "{", "artifacts", "failed", "run_results.json"),
        ("models/order_lines.sql", "select 1 as order_id", "artifacts", "warning", "stale"),
        ("shop.duckdb", "not a database", "warehouse", "failed", "dbt debug"),
        ("playbooks/orders.yml", "invariants: 3", "playbooks", "failed", "orders.yml"),
        (".rootcase/cases.db", "not a database, and long enough to tell", "store", "failed", "restore"),
        (".rootcase", "a file", "store", "failed", "ROOTCASE_HOME"),
        ("rootcase.toml", "[temporal]\ncli = 'nowhere'", "temporal", "failed", "not a program"),
    ],
)
def test_a_broken_file_is_found(shop, file, text, part, status, words):
    shop.write({file: text})
    found = health(shop, part)
    assert found.status == status
    assert words in f"{found.detail} {found.fix}"


def test_a_missing_table_is_named(shop):
    shop.sql("drop view order_lines")
    found = health(shop, "warehouse")
    assert (found.status, "order_lines" in found.detail) == ("warning", True)


def test_a_locked_warehouse_is_not_waited_for(shop):
    with duckdb.connect(shop.database):
        found = rootcase("doctor", "warehouse", "--json", cwd=shop.root, expect=0).json["parts"][-1]
    assert (found["status"], "locked" in found["detail"]) == ("warning", True)


def test_an_old_baseline_is_a_warning(shop):
    record = Healthy(asset="source.shop.raw.orders", recorded_at=now() - timedelta(days=45))
    Baseline(Store(shop.root / ".rootcase")).put([record])
    found = health(shop, "baseline")
    assert (found.status, "45 days ago" in found.detail) == ("warning", True)
    shop.write({"rootcase.toml": "[doctor]\nbaseline_days = 60"})
    assert health(shop, "baseline").status == "ok"


def test_a_cluster_is_checked_for_its_namespace_and_a_worker(shop, tmp_path, monkeypatch):
    Store(shop.root / ".rootcase")
    with dev_server(tmp_path) as server:
        monkeypatch.setenv("TEMPORAL_ADDRESS", server.address)
        found = health(shop, "temporal")
        assert (found.status, "No worker" in found.detail) == ("warning", True)
        monkeypatch.setenv("TEMPORAL_NAMESPACE", "absent")
        found = health(shop, "temporal")
        assert (found.status, "TEMPORAL_NAMESPACE" in found.fix) == ("failed", True)


def test_the_key_and_model_are_checked_without_a_message(shop, monkeypatch):
    with FakeAnthropic() as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        assert health(shop, "llm").status == "ok"
        api.statuses = [529]
        assert "529" in health(shop, "llm").detail
        monkeypatch.setenv("ROOTCASE_LLM_MODEL", "claude-typo")
        assert "claude-typo" in health(shop, "llm").detail
        for key in ("a-key-that-is-wrong", "a-key-with-\N{HORIZONTAL ELLIPSIS}"):
            monkeypatch.setenv("ANTHROPIC_API_KEY", key)
            found = health(shop, "llm")
            assert (found.status, "a-key" in repr(found)) == ("failed", False)
        assert api.requests == []


def test_the_collector_is_checked_and_its_password_is_not_shown(shop, monkeypatch, closed_port):
    def with_endpoint(url):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        found = health(shop, "traces")
        assert "hunter2" not in repr(found)
        return found.status

    with socket.create_server(("127.0.0.1", 0)) as collector:
        address = f"127.0.0.1:{collector.getsockname()[1]}"
        assert with_endpoint(f"http://me:hunter2@127.0.0.1:{closed_port}") == "failed"
        assert with_endpoint(address) == "failed"
        assert with_endpoint(f"http://me:hunter2@{address}") == "ok"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        assert with_endpoint(f"http://{address}") == "failed"


def test_a_secret_in_an_error_is_blanked(shop, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_PLACE", "very-private")
    profile = (shop.root / "profiles.yml").read_text()
    shop.write(
        {
            "profiles.yml": profile.replace(
                "shop.duckdb", "\"{{ env_var('DBT_ENV_SECRET_PLACE') }}/shop.duckdb\""
            )
        }
    )
    found = health(shop, "warehouse")
    assert "$DBT_ENV_SECRET_PLACE/shop.duckdb does not exist" in found.detail
