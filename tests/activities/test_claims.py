"""Which case a finding belongs to."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rootcase.activities.claims import claim
from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Check, Finding
from support.stores import store_at


@pytest.fixture
def store(tmp_path, store_env):
    return store_at(tmp_path, store_env)


def finding(checks, asset=None, grade="proven"):
    causes = [Cause(asset=asset, kind="duplicates", grade=grade, summary="Rows repeat.")] if asset else []
    return Finding(checks=list(checks), grade=grade if asset else "unexplained", causes=causes)


def deliver(store, case_id, *findings):
    checks = [Check(id=id_, kind="test", name=id_, assets=[]) for each in findings for id_ in each.checks]
    store.add(Case(id=case_id, checks=checks))
    claim(store, case_id, list(findings))
    return store.progress(case_id).outcome


def test_simultaneous_claims_of_one_cause_make_one_case(store):
    with ThreadPoolExecutor(8) as threads:
        outcomes = list(threads.map(lambda n: deliver(store, n, finding(n, "orders")), "abcdefgh"))
    [case] = store.list()
    assert outcomes == [[case.id]] * 8 and len(case.checks) == 8


def test_the_same_check_failing_for_another_cause_stays_apart(store):
    deliver(store, "one", finding("a", "orders"))
    assert deliver(store, "two", finding("a", "payments")) == ["two"]


def test_an_unexplained_finding_joins_by_check_and_claims_no_proof(store):
    deliver(store, "one", finding("a", "orders"))
    assert deliver(store, "two", finding("ab")) == ["one"]
    case = store.get("two")
    assert case.grade == "proven" and [limit[-1] for limit in case.limits] == ["b"]
    deliver(store, "three", finding("ab", "orders"))
    assert store.get("one").limits == []


def test_a_later_verification_sets_the_grade(store):
    deliver(store, "one", finding("a", "orders"))
    deliver(store, "two", finding("a", "orders", "verified"))
    assert (store.get("one").grade, store.progress("one").revision) == ("verified", 2)


def test_findings_join_keep_and_split_in_one_claim(store):
    deliver(store, "one", finding("a", "orders"))
    joined, kept, split = deliver(store, "two", finding("a", "orders"), finding("b", "tips"), finding("c"))
    assert (joined, kept) == ("one", "two")
    assert [[check.id for check in store.get(id_).checks] for id_ in (kept, split)] == [["b"], ["c"]]
    assert store.progress("one").revision == 1


@pytest.mark.parametrize("asset", ["orders", None])
def test_a_closed_case_is_linked_and_not_reopened(store, asset):
    deliver(store, "one", finding("a", asset))
    with store.edit("one") as (case, _):
        case.status = "resolved"
    assert deliver(store, "two", finding("a", asset)) == ["two"]
    assert store.get("two").recurrence_of == "one"
