from concurrent.futures import ThreadPoolExecutor

import pytest

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Query
from rootcase.cases.store import Store, migrations
from rootcase.errors import UserError
from support.stores import store_at


@pytest.fixture
def store(tmp_path, store_env):
    store = store_at(tmp_path, store_env)
    for case_id in ("ab12", "ab34"):
        store.add(Case(id=case_id, checks=[]))
    return store


def test_a_unique_prefix_finds_a_case(store):
    assert store.get(" AB3 ").id == "ab34"
    with pytest.raises(UserError, match="ab12, ab34"):
        store.get("ab")


@pytest.mark.parametrize("typed", ["", "zz", "%", "a_12", "' OR 1=1 --", "\udcff"])
def test_an_unknown_id_is_a_user_error(store, typed):
    with pytest.raises(UserError, match="no case"):
        store.get(typed)


def test_a_failure_undoes_the_outermost_transaction(store):
    with pytest.raises(ZeroDivisionError), store.transaction():
        store.put_baselines({"orders": "{}"})
        store.delete("ab12")
        raise ZeroDivisionError
    assert store.get_baseline("orders") is None and len(store.list()) == 2


def test_writers_that_start_together_lose_nothing(tmp_path, store_env):
    def charge(_):
        store = store_at(tmp_path, store_env)
        store.add(Case(id="one", checks=[]))
        with store.edit("one") as (case, _):
            case.cost.llm_calls += 1
        return store.installation

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(charge, range(16)))) == 1
    assert store_at(tmp_path, store_env).get("one").cost.llm_calls == 16


def test_a_repeated_query_keeps_its_place_and_takes_the_new_result(store):
    store.put_queries("ab12", [Query(id=id_, purpose="", sql="") for id_ in ("q2", "q1")])
    store.put_queries("ab12", [Query(id="q2", purpose="", sql="", row_count=7)])
    assert [(query.id, query.row_count) for query in store.queries("ab12")] == [("q2", 7), ("q1", 0)]


def test_an_older_store_is_migrated_and_a_newer_one_refused(store, tmp_path, store_env, monkeypatch):
    later = migrations.MIGRATIONS | {99: ("ALTER TABLE baselines ADD COLUMN learned_at TEXT",)}
    with monkeypatch.context() as patch:
        patch.setattr("rootcase.cases.store.migrations.MIGRATIONS", later)
        patch.setattr("rootcase.cases.store.MIGRATIONS", later)
        assert len(store_at(tmp_path, store_env).list()) == 2
    with store.read() as connection:
        assert connection.execute("SELECT learned_at FROM baselines").fetchall() == []
    with pytest.raises(UserError, match="newer Rootcase"):
        store_at(tmp_path, store_env)


def test_a_damaged_file_is_a_user_error(tmp_path):
    (tmp_path / "cases.db").write_text("not a database, but long enough to have a header" * 10)
    with pytest.raises(UserError, match="Cannot use the case store"):
        Store(tmp_path)
