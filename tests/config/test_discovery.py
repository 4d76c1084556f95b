"""An explainer, a detector and a notifier are each one new file."""

import sys

import pytest

from rootcase.activities.delivery import notices, notifiers
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.errors import UserError
from rootcase.patrolling import detectors
from rootcase.patrolling.detection import look
from rootcase.proof import explain
from rootcase.proof.change import Change, Detail, History, Strength
from rootcase.proof.explain import explainers
from support.catalogs import opened
from support.metadata import NOW
from support.sample_case import sample_case


@pytest.fixture
def drop_in(tmp_path, monkeypatch):
    def write(package, source):
        (tmp_path / "added").mkdir()
        (tmp_path / "added/newcomer.py").write_text(source)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / "added")])
        explainers.explainers.cache_clear()

    yield write
    explainers.explainers.cache_clear()
    for package in (explain, detectors, notifiers):
        sys.modules.pop(f"{package.__name__}.newcomer", None)


def test_an_explainer_is_tried_by_its_rank(drop_in):
    drop_in(
        explain,
        "from dataclasses import replace\n"
        "RANK = 1\n"
        "def explain(change): return replace(change, note='Seen.')\n",
    )
    change = Change("seed.a.b", "c", "changed_value", "", "", History(Strength.NONE), Detail.CELLS)

    assert explainers.explain(change).note == "Seen."
    assert explainers.explainers()[0].__module__.endswith("newcomer")


def test_a_detector_runs_and_can_be_named_in_the_settings(drop_in, tmp_path):
    (tmp_path / "rootcase.toml").write_text('[patrol.severity]\nnewcomer = "high"\n')
    with pytest.raises(UserError, match="one of freshness, governance, schema_drift, skew"):
        load_settings(tmp_path, {})
    drop_in(
        detectors,
        "from rootcase.cases.models.alarm import Alarm\n"
        "def of_models(estate): yield Alarm(detector='newcomer', origin='urn:x', summary='Odd.')\n",
    )
    settings = load_settings(tmp_path, {})

    with opened("embedded", tmp_path) as (catalog, _):
        [alarm] = look(settings, Store(settings.home), catalog, None, at=NOW).alarms

    assert alarm.summary == "Odd."


def test_a_notifier_is_owed_each_change_and_gets_it_through_the_gate(drop_in, tmp_path):
    drop_in(
        notifiers,
        "sent = []\n"
        "def is_on(settings): return True\n"
        "def send(settings, store, case, kind): sent.append(case)\n",
    )
    settings = load_settings(tmp_path, {})
    store, case = Store(settings.home), sample_case()
    case.causes[0].summary = "The row of ada@example.com is wrong."
    store.add(case)
    with store.edit(case.id) as (stored, _):
        notifiers.announce(settings, store, stored)
    assert "newcomer" in store.get(case.id).pending

    notices.send_all(settings, store, "newcomer", reminders=False, stuck_too=False)

    [sent] = notifiers.newcomer.sent
    assert sent.id == case.id and "ada@" not in sent.causes[0].summary
    assert not store.get(case.id).pending
