"""Each table behaves alike in SQLite and in PostgreSQL, and survives the copy from one to the other."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from rootcase.cases.models.case import Case, Promotion, now
from rootcase.cases.models.finding import Query
from rootcase.cases.store.copy import copy_store
from rootcase.cases.store.migrations import MIGRATIONS
from rootcase.cases.store.tables import (
    arrivals,
    aspects,
    changes,
    compilations,
    notices,
    outbox,
    pii_marks,
    remedy_outcomes,
    reported_results,
    trigger_heartbeat,
)
from rootcase.config.llm import LlmSettings
from rootcase.connectors.llm.traffic import Traffic
from rootcase.console.api.analytics import analyse
from rootcase.errors import UserError
from rootcase.patrolling import history
from support.cli import refused, rootcase
from support.sample_case import sample_case, sample_cause
from support.stores import shared_env, store_at

ODD = "a\0b\x01\x01\x02 'é%?$1 \\ 🙂"
URN = "urn:li:dataset:"


class Provider:
    base_url, model, key, requests_per_minute, timeout_seconds = "", "m", "", 1, 5


@pytest.fixture
def store(tmp_path, store_env):
    return store_at(tmp_path, store_env)


def fill(store):
    """Writes to every table, twice where a second write replaces the first."""
    case = sample_case(causes=[sample_cause(summary=ODD)])
    store.add(case)
    store.put_queries(case.id, [Query(id=id_, purpose=ODD, sql="") for id_ in "ba"])
    for urn in "zyz":
        store.put_promotion(
            Promotion(urn=urn, case_id=case.id, invariant=case.causes[0].invariants[0], suite="{}")
        )
    for text in ("first", ODD):
        store.put_baselines({ODD: text})
        compilations.keep(store, "key", text)
        pii_marks.remember(store, "hub", pii_marks.CatalogMarks(assets=[text]))
        notices.hold(store, "slack", 100)
    for at_ms in (2 * 10**12, 2 * 10**12 + 5):
        trigger_heartbeat.advance(store, ODD, "status", at_ms)
    for subject, error in (("one", ODD), ("two", None), ("one", None)):
        outbox.owe(store, outbox.Write(kind="run", subject=subject), error)
    for kind in ("remind", "sync", "escalate"):
        notices.owe(store, case, "slack", kind)
    notices.fail(store, notices.owed(store, "slack")[1], ODD, 1)
    notices.owe(store, case, "slack", "remind")
    for run, ran_ms, check in (("r2", None, "c"), ("r1", 7, None), ("r2", 2 * 10**12, None)):
        reported_results.add(store, reported_results.Result(ODD, run, True, ran_ms, 2 * 10**12, check))
    for number in range(reported_results.KEPT_PASSES + 2):
        reported_results.add(store, reported_results.Result("green", f"{number}", False, None, number))
    for run in "ab":
        arrivals.add(store, arrivals.Arrival("dbt", run, ("model.x",)))
    arrivals.finish(store, [arrivals.Arrival("dbt", "a")])
    for number in (1, 2):
        history.record(store, history.Pass(id=f"{number}", at=now() + timedelta(number), trigger="command"))
    for proposal, signal in (("p", "approved"), ("q", "rejected"), ("p", "rejected")):
        remedy_outcomes.keep_outcome(store, proposal, "backfill", signal)
    traffic = Traffic(LlmSettings(max_wait_seconds=0), store, lambda: 1_800_000_000.25)
    assert traffic.admit(Provider) == 0
    traffic.failed(Provider, ODD, 90)
    with store.transaction() as db:
        for number in range(aspects.KEPT_VERSIONS + 2):
            aspects.put_aspect(db, f"{URN}a", "x", f"{number}", 1, [aspects.Edge(ODD, "Of", "t")] * 2)
        aspects.put_aspect(db, f"{URN}B", "status", '{"removed": false, "x": "\\u0000"}', 1, [])
        aspects.put_aspect(db, f"{URN}gone", "status", '{"removed": true}', 1, [])
        aspects.put_aspect(db, f"{URN}a", "globalTags", '["urn:li:tag:pii"]', 1, [])
        for key in "aba":
            aspects.put_event(db, "u", "run", key, 5, key)


def check(store):
    [case] = store.list()
    assert case.causes[0].summary == ODD and store.claimants([case.causes[0].key]) == [case]
    assert store.list([]) == store.claimants([]) == reported_results.of(store) == []
    assert [query.id for query in store.queries(case.id)] == ["b", "a"]
    assert [promotion.urn for promotion in store.promotions()] == ["z", "y"]
    assert store.get_baseline(ODD) == compilations.get(store, "key") == ODD
    assert pii_marks.last_known(store, "hub").assets == [ODD] and pii_marks.embedded_may_mark(store)
    assert not trigger_heartbeat.advance(store, ODD, "status", 2 * 10**12 + 1)
    assert [(each.write.subject, each.error) for each in outbox.entries(store)] == [
        ("two", None),
        ("one", ODD),
    ]
    owed = notices.owed(store, "slack")
    assert [(each.kind, each.error) for each in owed] == [("sync", None), ("escalate", None), ("remind", ODD)]
    assert 0 < notices.held_for(store, "slack") <= 100
    found = [(each.run, each.ran_ms, each.check_id) for each in reported_results.of(store, ODD)]
    assert found == [("r2", 2 * 10**12, "c"), ("r1", 7, None)]
    assert [each.logged_ms for each in reported_results.of(store, "green")] == [
        *range(2, reported_results.KEPT_PASSES + 2)
    ]
    assert arrivals.pending(store) == [arrivals.Arrival("dbt", "b", ("model.x",))]
    assert [each.id for each in history.passes(store)] == ["2", "1"]
    assert remedy_outcomes.outcomes(store, "backfill") == ["rejected", "approved"]
    traffic = Traffic(LlmSettings(max_wait_seconds=0), store, lambda: 1_800_000_001.25)
    assert traffic.paused(Provider) == f"Paused for another 89 s. Its last failure: {ODD}"
    traffic.answered(Provider)
    assert "used up for another 59 s" in traffic.admit(Provider)
    assert analyse(store, 7, case.opened_at.date()).cases == 1
    with store.read() as db:
        assert aspects.get_urns(db, "dataset") == [f"{URN}B", f"{URN}a"]
        assert [int(body) for _, body in aspects.get_versions(db, f"{URN}a", "x", 99)] == [*range(21, 1, -1)]
        assert aspects.get_edges(db, [*map(str, range(2500)), ODD], ["Of"], "outgoing") == [(ODD, "Of", "t")]
        assert aspects.get_events(db, "u", "run", 9) == ["a", "b"]
        assert [change.seq for change in changes.since(db, 0, 9)] == [1, 2]


def test_every_table_gives_back_what_it_was_given(store):
    fill(store)
    check(store)


def test_a_copy_has_every_table_in_its_order(tmp_path, postgres):
    env, source = shared_env(postgres), store_at(tmp_path, {})
    fill(source)
    rows = rootcase("store", "copy", "--json", cwd=tmp_path, expect=0, env=env).json["rows"]
    tables = {
        sql.split()[2] for each in MIGRATIONS.values() for sql in each if sql.startswith("CREATE TABLE")
    }
    with source.read() as db:
        assert rows == {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables}

    target = store_at(tmp_path, env)
    check(target)
    assert target.installation == source.installation
    outbox.owe(target, outbox.Write(kind="run", subject="later"))
    assert outbox.entries(target)[-1].write.subject == "later"
    assert "ROOTCASE_STORE_URL is not set" in refused("store", "copy", cwd=tmp_path)


def test_a_store_in_use_is_not_copied_over(tmp_path, postgres):
    env, source = shared_env(postgres), store_at(tmp_path, {})
    source.add(Case(id="old", checks=[]))
    target = store_at(tmp_path, env)
    target.put_baselines({"orders": "{}"})
    with pytest.raises(UserError, match="`baselines` has rows"):
        copy_store(source, target)
    assert target.list() == [] and store_at(tmp_path, env).installation != source.installation


def test_a_reader_of_the_feed_misses_no_change_of_rival_writers(store, tmp_path, store_env):
    def write(writer):
        own = store_at(tmp_path, store_env)
        for number in range(10):
            own.add(Case(id=f"{writer}-{number}", checks=[]))

    seen = []
    with ThreadPoolExecutor(3) as threads:
        writers = [threads.submit(write, writer) for writer in range(3)]
        while len(seen) < 30 and not any(each.done() and each.exception() for each in writers):
            with store.read() as db:
                seen += [change.seq for change in changes.since(db, len(seen), 99)]
    assert seen == [*range(1, 31)]


def test_senders_take_turns_and_writers_do_not_wait_for_them(store, tmp_path, store_env):
    rival, entered = store_at(tmp_path, store_env), threading.Event()

    def send():
        with rival.turn("slack"):
            entered.set()

    with ThreadPoolExecutor(1) as thread, store.turn("slack") as confirm:
        thread.submit(send)
        with rival.turn("github"):
            rival.add(Case(id="one", checks=[]))
        assert not entered.wait(0.3)
        confirm()
    assert entered.is_set()
