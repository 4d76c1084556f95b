"""The view of each kind of case."""

from datetime import timedelta

import pytest

from rootcase.activities.column_reach import trace_columns
from rootcase.activities.query_count import ticker
from rootcase.activities.step import MAX_SPENDINGS, charge, note
from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import Case, Context, Cost, Event, Verdict, now
from rootcase.cases.models.finding import Cause, Check, Query, Replay
from rootcase.cases.models.investigator import Held
from rootcase.cases.models.lineage import MAX_NODES
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.datahub.context.gather import fetch_context
from rootcase.console.view.build import build_view, links, load_view
from rootcase.console.view.lineage import track
from support import catalog
from support.nodes import model, project_of, source
from support.sample_case import CHECK, ORIGIN, asset, sample_case, sample_cause

FILED = Progress(has_evidence=True, outcome=["c0ffee12"], revision=1, filed=1)


def states(view):
    return {stage.name: stage.state for stage in view.stages}


def edges(drawn, **wanted):
    name = {node.id: node.name for node in drawn.nodes}
    chosen = [e for e in drawn.edges if all(getattr(e, key) == value for key, value in wanted.items())]
    return {(name[edge.source], name[edge.target]) for edge in chosen}


def test_a_case_under_investigation_has_no_grade_and_counts_its_queries_as_they_run(tmp_path):
    store, settings = Store(tmp_path), Settings(project_dir=tmp_path, home=tmp_path)
    store.add(Case(id="c1", checks=sample_case().checks), Progress(has_evidence=True))
    log, clock = [], [0.0]
    tick = ticker(store, "c1", "verification", log, lambda: clock[0])
    seen = []
    for clock[0] in (0.1, 0.3, 0.4, 0.6):
        log.append("query")
        tick()
        seen.append(load_view(settings, store, "c1").cost.warehouse_queries)
    assert seen == [0, 2, 2, 4]
    view = load_view(settings, store, "c1")
    assert (view.grade, view.finding) == (None, "Looking for the cause of totals_match.")
    assert list(states(view).values())[:4] == ["done", "done", "running", "pending"]
    assert view.stages[2].cost.warehouse_queries == 4
    with store.edit("c1") as (case, _):
        charge(case, Cost(warehouse_queries=5), stage="verification")
    assert load_view(settings, store, "c1").cost.warehouse_queries == 5
    store.delete("c1")
    clock[0] = 9
    tick()
    assert store.progress("c1") is None


def test_the_timeline_carries_the_status_and_the_totals_of_each_moment():
    case, asked = sample_case(), [Query(id=f"q{n}", purpose="", sql="select 1") for n in range(3)]
    note(case, "intake", "One check.")
    charge(case, Cost(warehouse_queries=1), stage="evidence", queries=asked[:1])
    note(case, "evidence", "Rows.")
    charge(case, Cost(warehouse_queries=3), stage="verification", queries=asked)
    note(case, "memory", "Tried a recipe.")
    note(case, "verification", "Proven.")
    note(case, "write-back", "Filed.")
    charge(case, Cost(write_backs=1), stage="write-back")
    case.status, case.verdict = "dismissed", Verdict(decision="dismiss")
    note(case, "verdict", "Dismissed.")
    for second, entry in enumerate(sorted([*case.timeline, *case.spending], key=lambda each: each.at)):
        entry.at = case.opened_at + timedelta(seconds=second)
    view = build_view(case, FILED, asked, [])
    assert [
        (m.stage, m.done, m.status, m.cost.warehouse_queries, m.cost.write_backs) for m in view.timeline
    ] == [
        ("intake", True, "investigating", 0, 0),
        ("evidence", True, "investigating", 1, 0),
        ("verification", False, "investigating", 4, 0),
        ("verification", True, "investigating", 4, 0),
        ("write-back", True, "awaiting_verdict", 4, 1),
        ("verdict", True, "dismissed", 4, 1),
    ]
    assert [stage.queries for stage in view.stages[1:3]] == [["q0"], ["q1", "q2"]]
    assert states(view)["resolution"] == "skipped" and "investigator" not in states(view)


def test_a_case_that_is_charged_on_every_run_stays_small_and_adds_up():
    case = sample_case()
    for _ in range(100):
        charge(case, Cost(warehouse_queries=2), stage="verification")
    assert len(case.spending) == MAX_SPENDINGS
    assert sum(each.cost.warehouse_queries for each in case.spending) == case.cost.warehouse_queries == 200


def test_the_investigator_is_a_stage_while_it_holds_the_findings():
    case = Case(id="c1", checks=sample_case().checks)
    view = build_view(case, Progress(has_evidence=True, held=Held(findings=[], checks=[CHECK])), [], [])
    assert (view.grade, states(view)["verification"], states(view)["investigator"]) == (
        None,
        "done",
        "running",
    )


def test_a_case_stored_without_edges_or_spending_still_shows_its_proof():
    timeline = [Event(stage=stage, text=stage) for stage in ("intake", "evidence", "verification")]
    queries = [Query(id=f"q0000aaa{n}", purpose="", sql="select 1") for n in (1, 2, 3)]
    view = build_view(sample_case(timeline=timeline), FILED, queries, [])
    assert (view.checks[0].replay.before, view.checks[0].replay.after) == (1340, 0)
    assert edges(view.track, lit=True) == {
        ("raw.payments", "stg_payments"),
        ("stg_payments", "revenue"),
        ("revenue", "totals_match"),
    }
    assert edges(view.track, inferred=True) == {("raw.payments", "weekly_report")}
    assert [stage.cost.warehouse_queries for stage in view.stages[1:3]] == [1, 2]
    assert [(rule.violations, rule.promoted) for rule in view.invariants] == [(12, False)]


def test_the_track_is_the_catalogs_lineage_as_it_was(tmp_path):
    case = catalog.case_on(catalog.RAW)
    case.context = fetch_context(catalog.published(tmp_path), catalog.SHOP, case)
    drawn = track(Case.model_validate_json(case.model_dump_json()))
    assert {(node.id, node.role, node.hops) for node in drawn.nodes} >= {
        (catalog.RAW, "origin", 0),
        (catalog.STAGED, "path", 1),
        (catalog.TEST, "check", None),
    }
    assert edges(drawn, lit=False) == {("revenue", "report")} and not edges(drawn, inferred=True)


def test_an_unexplained_case_shows_what_feeds_its_check_and_lights_nothing(tmp_path):
    case = catalog.case_on()
    case.context = fetch_context(catalog.published(tmp_path), catalog.SHOP, case)
    view = build_view(case, FILED, [], [])
    assert (view.grade, view.finding) == ("unexplained", "No cause has been shown for totals_match.")
    roles = {node.id: node.role for node in view.track.nodes}
    assert (roles[catalog.RAW], roles[catalog.REPORT]) == (
        "upstream",
        "blast",
    ) and "origin" not in roles.values()
    assert {edge.source for edge in view.track.edges} >= {catalog.RAW, catalog.CUSTOMERS, catalog.REVENUE}
    assert not edges(view.track, lit=True)


def test_a_patrol_case_reaches_its_model():
    table = "urn:li:dataset:(urn:li:dataPlatform:hive,risk.features,PROD)"
    fraud = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,fraud,PROD)"
    origin = asset("x.y.features", 0).model_copy(update={"id": table, "urn": table, "type": "dataset"})
    ml = asset("x.y.fraud").model_copy(update={"id": fraud, "urn": fraud, "type": "mlModel"})
    case = Case(
        id="p1",
        status="awaiting_verdict",
        grade="verified",
        by_patrol=True,
        checks=[Check(id="patrol:1", kind="patrol", name="drift", assets=[table], at=now())],
        alarms=[Alarm(detector="schema_drift", origin=table, summary="Gone.", severity="critical")],
        causes=[Cause(asset=table, kind="dropped", grade="verified", summary="Gone.")],
        context=Context(origins=[origin], blast_radius=[ml], edges=[(table, fraud)]),
    )
    view = build_view(case, FILED, [], [])
    assert (view.raised_by, view.metadata_only, view.severity) == ("patrol", True, "critical")
    assert edges(view.track, lit=True) == {("features", "drift")}
    assert [node.type for node in view.track.nodes if node.role == "blast"] == ["mlModel"]


def test_a_second_check_of_one_cause_is_lit_too_and_a_wide_radius_is_cut():
    case = sample_case()
    case.checks.append(
        Check(id="test.shop.other", kind="test", name="other", assets=["model.shop.stg_payments"])
    )
    case.causes[0].replays.append(Replay(check="test.shop.other", before=1, after=0, passes=True))
    case.context.blast_radius += [asset(f"model.shop.m{n}", 4) for n in range(MAX_NODES)]
    drawn = track(case)
    assert ("stg_payments", "other") in edges(drawn, lit=True) and drawn.left_out == 3


def test_without_a_context_what_a_repair_reaches_is_not_drawn_as_upstream():
    case = sample_case(context=None)
    case.checks.append(Check(id="test.shop.other", kind="test", name="other", assets=["model.shop.report"]))
    case.causes[0].replays.append(Replay(check="test.shop.other", before=1, after=0, passes=True))
    assert {node.name: node.role for node in track(case).nodes}["report"] == "blast"


def test_columns_are_followed_through_a_star_and_no_further_than_they_go():
    project = project_of(
        source("pay", "id, cents, note"),
        model("staged", "select * from raw.pay"),
        model("daily", "select sum(cents) / 100 as paid, max(note) as note from main.staged"),
    )
    cause = sample_cause(asset="source.p.raw.pay", column="Cents", path=[])
    context = Context(blast_radius=[asset("model.p.staged"), asset("model.p.daily", 2)])
    found = trace_columns(project, sample_case(causes=[cause]), context)
    assert [(e.source_column, e.target, e.target_column) for e in found] == [
        ("cents", "model.p.staged", "cents"),
        ("cents", "model.p.daily", "paid"),
    ]


def test_the_id_of_a_case_that_joined_another_gives_that_one(tmp_path):
    store = Store(tmp_path)
    store.add(sample_case(), FILED)
    store.add(sample_case(id="d00d"), Progress(joined="c0ffee12", outcome=["c0ffee12"]))
    view = load_view(Settings(project_dir=tmp_path, home=tmp_path), store, "d00d")
    assert (view.id, view.causes[0].asset, states(view)["verdict"]) == ("c0ffee12", ORIGIN, "waiting")


@pytest.mark.parametrize("bad", ["javascript:alert(1)", "//host/x", " https://host", "https://", "data:,x"])
def test_links_are_http_only(tmp_path, bad):
    settings = Settings(project_dir=tmp_path, home=tmp_path, catalog={"ui_url": "https://hub.example"})
    known = {"slack_channel": "C1", "slack_ts": "17.01", "github_issue_a": "https://git.example/1"}
    case = sample_case(incident_urn="urn:li:incident:1", links=known | {"github_pull": bad})
    assert {
        link.kind: link.url for link in links(case, Progress(run_url="http://localhost/w"), settings)
    } == {
        "temporal": "http://localhost/w",
        "datahub": "https://hub.example/dataset/urn%3Ali%3Adataset%3Araw.payments/Incidents",
        "slack": "https://slack.com/archives/C1/p1701",
        "github_issue": "https://git.example/1",
    }
