"""What only a store on a server has: addresses, rights, outages and leases."""

import traceback
from contextlib import ExitStack, suppress

import psycopg
import pytest

from rootcase.cases.models.case import Case, DbtOptions
from rootcase.cases.store.databases import leases
from rootcase.errors import TransientError, UserError
from rootcase.starter.doctor.examination import examine
from rootcase.starter.doctor.parts import Setup
from support.stores import shared_env, store_at

SECRET = "hunter" + "2hunter2"


@pytest.fixture
def env(postgres):
    return shared_env(postgres)


def test_connections_are_reused_and_nothing_is_kept_in_the_home(tmp_path, env):
    store, servers = store_at(tmp_path, env), set()
    for _ in range(8):
        with store.transaction() as db:
            servers.add(db.execute("SELECT pg_backend_pid()").fetchone())
    assert len(servers) == 1 and list(tmp_path.iterdir()) == []


def test_a_restart_is_an_outage_that_keeps_the_turn_and_half_of_no_transaction(tmp_path, postgres, env):
    store, idle = store_at(tmp_path, env), store_at(tmp_path, env)
    store.add(Case(id="kept", checks=[]))
    with store.turn("slack") as confirm:
        with ExitStack() as outage:
            with pytest.raises(TransientError), store.transaction():
                store.delete("kept")
                outage.enter_context(postgres.stopped())
            with pytest.raises(TransientError, match="unavailable") as caught:
                store.list()
        confirm()
    assert postgres.password not in str(caught.value)
    assert [case.id for case in idle.list()] == [case.id for case in store.list()] == ["kept"]


def test_a_swallowed_failure_is_not_taken_for_a_commit(tmp_path, env):
    store = store_at(tmp_path, env)
    with pytest.raises(TransientError), store.transaction() as db:
        store.add(Case(id="lost", checks=[]))
        with suppress(psycopg.DataError):
            db.execute("SELECT 1 / 0")
    assert store.list() == []


def test_a_turn_that_is_not_renewed_passes_on_and_its_holder_learns_so(tmp_path, env, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.2)
    monkeypatch.setattr(leases, "RENEW_SECONDS", 600)
    first, second = store_at(tmp_path / "a", env), store_at(tmp_path / "b", env)
    with (
        first.turn("slack") as confirm,
        second.turn("slack"),
        pytest.raises(TransientError, match="taken over"),
    ):
        confirm()


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://rootcase:{secret}@{at}/postgres", "authentication failed"),
        ("postgresql://{at}/postgres?user=rootcase&password={secret}", "authentication failed"),
        ("postgresql://rootcase:{right}@{at}/missing", "does not exist"),
        ("postgresql://rootcase:{right}@{at}/postgres?sslmode=always", "sslmode"),
        ("postgresql://rootcase:a@{secret}@{at}/postgres", "not valid"),
        ("postgresql://rootcase:1/{secret}@{at}/postgres", "not valid"),
        ("postgresql://rootcase:%{secret}@{at}/postgres", "not valid"),
        ("postgresql://127.0.0.1:{secret}", "not valid"),
        ("mysql://rootcase:{secret}@{at}/postgres", "not valid"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(tmp_path, postgres, url, said):
    url = url.format(secret=SECRET, right=postgres.password, at=f"{postgres.host}:{postgres.port}")
    with pytest.raises(UserError, match=said) as caught:
        store_at(tmp_path, {"ROOTCASE_STORE_URL": url})
    shown = "".join(traceback.format_exception(caught.value))
    assert SECRET not in shown and postgres.password not in shown


def test_the_url_and_the_schema_are_checked_with_the_settings(tmp_path, env):
    with pytest.raises(UserError, match="ROOTCASE_STORE_SCHEMA is not valid"):
        store_at(tmp_path, env | {"ROOTCASE_STORE_SCHEMA": 'a"b'})
    (tmp_path / "rootcase.toml").write_text('[store]\nurl = "x"')
    with pytest.raises(UserError, match="is a secret"):
        store_at(tmp_path, {})


def test_doctor_follows_the_set_up_and_creates_nothing(tmp_path, postgres, env, monkeypatch):
    def doctor():
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        health = dict(examine(Setup(tmp_path, DbtOptions()), ["store"]))["store"]
        return f"{health.status}: {health.detail} {health.fix}"

    user = env["ROOTCASE_STORE_SCHEMA"]
    env["ROOTCASE_STORE_URL"] = f"postgresql://{user}:{SECRET}@{postgres.host}:{postgres.port}/postgres"
    with postgres.connect() as admin:
        admin.execute(f"CREATE USER {user} PASSWORD '{SECRET}'")
        assert doctor().startswith("failed: The user may not create tables")
        with pytest.raises(UserError, match="Grant the user"):
            store_at(tmp_path, env)
        admin.execute(f"CREATE SCHEMA {user} AUTHORIZATION {user}")
    store_at(tmp_path, {})
    assert "rootcase store copy" in doctor() and "will create the tables" in doctor()
    store_at(tmp_path, env).add(Case(id="one", checks=[]))
    assert "Set TEMPORAL_ADDRESS" in doctor()
    env["TEMPORAL_ADDRESS"] = "127.0.0.1:7233"  # The store's check only reads the setting.
    assert doctor().startswith("ok: ") and "1 open case" in doctor() and SECRET not in doctor()
