"""The chaos run in small, and the proof that its audit can fail."""

import asyncio
import copy

import pytest

from chaos import plan
from chaos.audit import audit
from chaos.run import run

pytestmark = pytest.mark.long
SEED, INCIDENTS, LANES = 1, 6, 3


@pytest.fixture(scope="module")
def aftermath(tmp_path_factory):
    return asyncio.run(run(tmp_path_factory.mktemp("chaos"), SEED, INCIDENTS, LANES, patience=150))


def test_nothing_is_lost_doubled_or_mixed(aftermath):
    assert audit(aftermath) == {"events": [], "verdicts": [], "writes": [], "states": []}
    assert len(aftermath.cases) == len(aftermath.verdicts) == INCIDENTS
    # Which of a service's faults find a request to spoil depends on timing. That some do does not.
    assert {fault.split()[0] for fault in aftermath.landed} >= {"catalog", "LLM", "Slack", "GitHub"}
    assert aftermath.landed[plan.KILL_WORKER] == aftermath.landed[plan.KILL_SERVER] == 1


def proven(end):
    return next(case for case in end.cases if case["grade"] == "proven")


def _with_fix(end):
    """Whether a short run tests a patch depends on when its rebuilds strike."""
    case = next(case for case in end.cases if case["verdict"]["decision"] == "acknowledge")
    case["remedies"].append({"patch": {"files": []}, "replays": [{"passes": True, "before": 2}]})
    return case


DAMAGE = {
    "a lost case": ("events", lambda end: end.records.remove(end.cases[0])),
    "a second case": ("events", lambda end: end.records.append(end.cases[0] | {"id": "another"})),
    "a lost pass": ("events", lambda end: end.cases[0].update(status="acknowledged")),
    "a lost verdict": ("verdicts", lambda end: end.cases[0].update(verdict=None)),
    "another's verdict": ("verdicts", lambda end: end.cases[0]["verdict"].update(by="nobody")),
    "a second card": ("writes", lambda end: end.messages.append(end.messages[0])),
    "a second issue": ("writes", lambda end: end.issues.append(end.issues[0])),
    "a second comment": ("writes", lambda end: end.comments.append(end.comments[0])),
    "a second incident": ("writes", lambda end: end.incidents.update(another={})),
    "a lost incident": ("writes", lambda end: end.incidents.popitem()),
    "a lost pull request": ("writes", lambda end: _with_fix(end).update(links={})),
    "later evidence": ("states", lambda end: proven(end)["evidence"][0].update(failing_rows=99)),
    "a later patch": ("states", lambda end: proven(end)["remedies"].append({"replays": [{"before": 99}]})),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_the_audit_finds(aftermath, name):
    promise, damage = DAMAGE[name]
    end = copy.deepcopy(aftermath)
    damage(end)
    assert audit(end)[promise]
