"""Slices, open changes and assumptions, on their way from a finding to its case."""

from types import SimpleNamespace

import pytest

from rootcase.activities.claims import claim
from rootcase.activities.intake.reported_checks import Access, from_metadata
from rootcase.activities.privacy.guardrail import storable, with_masked_effects
from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import Case, now
from rootcase.cases.models.finding import Check, Finding
from rootcase.cases.models.investigator import Held
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.proof.metadata.alarms import offer_rules, shows
from support.sample_case import ASSUMPTION, ORIGIN, sample_cause, sample_change, sample_fix, sample_slice


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / ".rootcase")


def finding(checks, *causes, rows=24, changes=()):
    return Finding(
        checks=list(checks),
        grade=causes[0].grade if causes else "unexplained",
        causes=list(causes),
        slices=[sample_slice(check=check, rows=rows) for check in checks],
        changes=list(changes),
    )


def deliver(store, case_id, found):
    store.add(
        Case(id=case_id, checks=[Check(id=id_, kind="test", name=id_, assets=[]) for id_ in found.checks])
    )
    claim(store, case_id, [found])
    return store.get(case_id)


def sizes(found):
    return {each.check: each.rows for each in found.slices}


def test_a_case_keeps_the_latest_slices_of_each_check_and_the_latest_changes(store):
    case = deliver(store, "one", finding("ab", changes=[sample_change()]))
    assert (sizes(case), case.changes) == ({"a": 24, "b": 24}, [sample_change()])
    assert case.timeline[-1].text == "Unexplained; ruled out 0 suspicions, and left 1 change open."
    later = sample_change(summary="3 rates were altered")
    case = deliver(store, "two", finding("b", rows=30, changes=[later]))
    assert (case.id, sizes(case), case.changes) == ("one", {"a": 24, "b": 30}, [later])
    assert store.progress("one").revision == 2


def test_a_search_that_found_nothing_leaves_the_slices_of_a_proof(store):
    cause = sample_cause()
    checks = [cause.replays[0].check]
    deliver(store, "one", finding(checks, cause))
    case = deliver(store, "two", finding(checks, rows=99, changes=[sample_change()]))
    assert (case.slices, case.changes) == ([sample_slice()], [])


def test_an_assumption_inherits_no_invariant(store):
    deliver(store, "one", finding("a", sample_cause()))
    assumed = sample_cause(grade="verified", assumption=ASSUMPTION, invariants=[])
    [cause] = deliver(store, "two", finding("a", assumed)).causes
    assert (cause.assumption, cause.invariants) == (ASSUMPTION, [])


def test_a_proposal_takes_its_checks_slices_and_the_changes_that_it_does_not_explain():
    explained = sample_change(asset=ORIGIN, column="payment_id")
    held = Held(findings=[finding("ab", changes=[sample_change(), explained])], checks=["a", "b"])
    held.take(Finding(checks=["a"], grade="proven", causes=[sample_cause()]))
    taken, left = held.findings
    assert (sizes(taken), taken.changes) == ({"a": 24}, [sample_change()])
    assert (sizes(left), left.changes) == ({"b": 24}, [sample_change(), explained])


def test_a_search_of_the_metadata_keeps_what_the_warehouse_showed(store, tmp_path):
    check = Check(id="a", kind="assertion", name="a", assets=[], at=now())
    tried = finding("a", changes=[sample_change()])
    [found] = from_metadata(
        load_settings(tmp_path, {}), store, Case(id="c", checks=[check]), Access(), [tried]
    )
    assert found is not tried and (found.slices, found.changes) == (tried.slices, tried.changes)


def test_the_patrol_knows_valid_growth_for_its_surge_and_offers_no_rule_against_it():
    rule = sample_cause().invariants[0]
    fields = {"detector": "volume", "kind": "volume_surge", "severity": "low", "summary": "More rows."}
    alarm = Alarm(**fields, origin=ORIGIN, check="a", invariant=rule)
    found = finding("a", sample_cause(kind="moved", column=None, assumption=ASSUMPTION, invariants=[]))
    case = Case(id="c", checks=[], alarms=[alarm], causes=found.causes)
    offer_rules(case, found)
    assert shows(alarm, case) and found.causes[0].invariants == []


@pytest.mark.parametrize(("marks_known", "secret"), [(True, "ann@canary.example"), (False, "canary")])
def test_what_they_quote_is_masked_before_it_is_stored(marks_known, secret):
    session, text = SimpleNamespace(pii=SimpleNamespace(known=marks_known)), f"It was '{secret}'."
    cause, change = sample_cause(witness=text, assumption=text), sample_change(summary=text, reason=text)
    assert "canary" not in storable(finding("a", cause, changes=[change]), session).model_dump_json()
    [remedy] = with_masked_effects([sample_fix(effects=[text])], session)
    assert remedy.effects == ["It was '[masked]'."]
