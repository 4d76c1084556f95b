"""The inbox, the analytics, and the summaries behind both."""

from datetime import UTC, date, datetime, timedelta

import pytest

from rootcase.activities.claims import claim
from rootcase.activities.step import charge
from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import Context, Cost, Event, Promotion, Verdict, now
from rootcase.cases.models.finding import Check, Finding, Recall
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.console.api.analytics import analyse
from rootcase.patrolling import history
from rootcase.scenarios.benchmark import inbox as benchmark
from support.console_api import client_for, reading_app
from support.sample_case import CHECK, ORIGIN, asset, sample_case, sample_cause

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def http(tmp_path_factory, new_store_env):
    app, store = reading_app(tmp_path_factory.mktemp("inbox"), **new_store_env())
    critical = [Alarm(detector="skew", origin="urn:li:dataset:x", summary="", severity="critical")]
    cases = {
        "critical": {"alarms": critical},
        "high-old": {},
        "high-new": {"causes": [sample_cause(summary="100% of STRASSE_É is null")], "grade": "verified"},
        "medium": {"context": Context(blast_radius=[asset("model.shop.revenue")])},
        "low": {"context": Context()},
        "acked": {"status": "acknowledged"},
        "looking": {"status": "investigating", "causes": [], "grade": "unexplained", "context": None},
        "resolved": {"status": "resolved", "alarms": critical},
        "dismissed": {"status": "dismissed"},
    }
    for hours, (name, changes) in enumerate(cases.items()):
        store.add(sample_case(id=name, opened_at=NOON + timedelta(hours=hours), **changes))
    store.add(sample_case(id="joined"), Progress(joined="low"))
    return client_for(app)


def ids(http, **params):
    return [row["id"] for row in http.get("/api/inbox", params=params).json()["cases"]]


def test_what_needs_a_verdict_comes_first_by_severity_and_pages_follow_on(http):
    order = ["critical", "high-new", "high-old", "medium", "low", "looking", "acked", "dismissed", "resolved"]
    assert ids(http) == order
    paged, cursor = [], ""
    while cursor is not None:
        page = http.get("/api/inbox", params={"limit": 3, "cursor": cursor}).json()
        assert page["total"] == 9 and len(page["cases"]) == 3
        paged, cursor = paged + [row["id"] for row in page["cases"]], page["next_cursor"]
    assert paged == order


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"status": "resolved,acknowledged", "grade": ""}, ["acked", "resolved"]),
        ({"status": "open", "severity": ["critical", "low"]}, ["critical", "low"]),
        ({"status": "awaiting_verdict", "severity": "low,critical"}, ["critical", "low"]),
        ({"grade": "unexplained,verified"}, ["high-new", "looking"]),
        ({"q": "straße_é  PAYMENTS"}, ["high-new"]),
        ({"q": "%"}, ["high-new"]),
        ({"q": "raw_payments"}, []),
        ({"q": "' OR 1=1 --"}, []),
    ],
)
def test_filters_and_search(http, params, expected):
    assert ids(http, **params) == expected


def test_counts_follow_every_filter_but_the_status(http):
    page = http.get("/api/inbox?status=resolved&severity=critical").json()
    assert (page["total"], page["counts"]["awaiting_verdict"], page["counts"]["dismissed"]) == (1, 1, 0)


@pytest.mark.parametrize(
    "query", ["inbox?status=new", "inbox?limit=501", "inbox?cursor=x", "analytics?days=0", "events?after=-1"]
)
def test_a_bad_parameter_is_named(http, query):
    response = http.get(f"/api/{query}")
    assert response.status_code == 422
    assert response.json()["detail"].startswith(f"`{query.split('?')[1].split('=')[0]}`")


def test_analytics(tmp_path):
    store, urn = Store(tmp_path), "urn:li:assertion:a"

    def add(name, days_ago, stages, **changes):
        opened = NOON - timedelta(days_ago)
        timeline = [Event(at=opened + timedelta(seconds=s), stage=stage, text="") for stage, s in stages]
        store.add(sample_case(id=name, opened_at=opened, timeline=timeline, **changes))

    promoted = [Check(id=urn, kind="assertion", name="unique", assets=[ORIGIN])]
    recall = Recall(source="", same_asset=True, proved=True)
    first = [("diagnosis", 10), ("verdict", 100), ("diagnosis", 500), ("resolution", 1000)]
    add("first", 2, first, status="resolved", verdict=Verdict(decision="acknowledge"), checks=promoted)
    cost = Cost(warehouse_queries=9, remedy_queries=2, write_backs=2)
    add("again", 0, [("diagnosis", 4)], checks=promoted, recalls=[recall], cost=cost, pending={"slack": ""})
    noise = {"verdict": Verdict(decision="dismiss"), "grade": "unexplained", "causes": [], "muted_by": "x"}
    add("noise", 0, [("diagnosis", 2), ("verdict", 3)], status="dismissed", **noise)
    add("new", 0, [], status="investigating", grade="unexplained", causes=[])
    add("too-old", 3, first)
    store.put_promotion(Promotion(urn=urn, case_id="first", invariant=sample_cause().invariants[0], suite=""))
    for days_ago in (0, 3):
        at = NOON - timedelta(days_ago)
        history.record(store, history.Pass(id=str(at), at=at, trigger="command", alarms={"a": 2, "b": 1}))

    found = analyse(store, 3, NOON.date())
    assert (found.cases, found.share_proven) == (4, 2 / 3)
    assert found.diagnose.model_dump() == {"count": 3, "median": 4, "p90": 10}
    assert [(day.start, day.cases, day.diagnose, day.acknowledge, day.resolve) for day in found.trend] == [
        (date(2026, 3, 12), 1, 10, 100, 1000),
        (date(2026, 3, 13), 0, None, None, None),
        (date(2026, 3, 14), 3, 3, None, None),
    ]
    assert [(each.name, each.cases, each.open) for each in found.offenders] == [("raw.payments", 2, 1)]
    assert (found.memory.hits, found.memory.queries_saved, found.memory.muted) == (2, 0, 1)
    assert [(each.catches, each.last_catch) for each in found.assertions.items] == [(1, "again")]
    assert [made.alarms for made in found.patrol] == [3]
    assert found.write_backs.model_dump() == {"total": 2, "cases": 1, "pending": {"slack": 1}}
    assert sum(week.cases for week in analyse(store, 365, NOON.date()).trend) == 5


def test_an_empty_store_has_no_share_and_no_times(tmp_path):
    found = analyse(Store(tmp_path), 30, NOON.date())
    assert (found.share_proven, found.resolve.median, len(found.trend)) == (None, None, 30)


def test_the_benchmark_agrees_with_its_own_counts(tmp_path):
    assert len(benchmark.run(tmp_path, cases=60).runs) > 30


@pytest.mark.parametrize("searches", ["ab", "a b ab", "a ab", "a ba", "a b ab abc c a"])
def test_a_search_is_paid_once_whichever_cases_it_opens_and_joins(tmp_path, searches):
    """Each word is a search, and each of its letters a cause that it finds."""
    store = Store(tmp_path)
    for number, causes in enumerate(searches.split()):
        case = sample_case(id=f"search{number}", causes=[], opened_at=now())
        charge(case, Cost(usd=10**number), stage="investigator")
        store.add(case)
        found = [
            Finding(checks=[CHECK, each], grade="proven", causes=[sample_cause(column=each)])
            for each in causes
        ]
        for opened in claim(store, case.id, found):
            with store.edit(opened) as (case, _):
                charge(case, Cost(usd=0.25), stage="diagnosis")
    paid = int("1" * len(searches.split())) + 0.25 * len(set(searches) - {" "})
    assert analyse(store, 2, now().date()).llm_usd == paid

    with store.transaction() as db:  # As the first release wrote them.
        db.execute("UPDATE summaries SET measures = json_remove(measures, '$.charges')")
    assert analyse(store, 2, now().date()).llm_usd == paid
