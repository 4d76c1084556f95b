"""The incident and replay views in Chromium, on stored cases."""

import re

import pytest
from playwright.sync_api import expect

from rootcase.activities.step import charge
from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import Cost, Event
from rootcase.cases.models.finding import CodeChange, Contrast, Onset, Point, Query, Recall
from rootcase.cases.models.investigator import InvestigatorStep
from rootcase.cases.models.lineage import ColumnEdge
from rootcase.cases.models.proposal import Proposal
from support.browser import PHONE, overflows, serious, served
from support.console_api import TOKEN, reading_app
from support.incident_page import FILED, button, drawn
from support.sample_case import (
    ASSUMPTION,
    EFFECT,
    ORIGIN,
    WITNESS,
    assuming_case,
    sample_case,
    sample_cause,
    sample_change,
    sample_fix,
    traced_case,
    unexplained_case,
)
from support.wide_case import wide_case

MARKUP = "<img src=x><b>bold</b>"


@pytest.fixture
def site(tmp_path):
    app, store = reading_app(tmp_path)
    with served(app) as url:
        yield url, store


def test_the_finding_is_told_at_a_glance(page, site):
    url, store = site
    points = [Point(x="2026-03-13", rows=9, faulty=0), Point(x="2026-03-14", rows=9, faulty=4)]
    case = traced_case(limits=["The search stopped early."], row_marks={})
    case.causes[0].onset = Onset(asset=ORIGIN, axis="paid_on", points=points, began="2026-03-14")
    case.causes[0].contrast = Contrast(
        columns=["id", "cents"], changed=["cents"], faulty=[[7, 90000]], sound=[[6, 900]]
    )
    store.add(case, FILED)
    page.goto(f"{url}/#/case/{case.id}")
    told = ["Mar 14, 2026", "paid_on = '2026-03-14'", WITNESS, re.compile(EFFECT), "finance", "platform"]
    expect(page.locator(".glance dd")).to_have_text(told)
    expect(page.locator(".panel-rows .marked")).to_have_text(["90000", "900"])
    expect(page.locator(".panel-rows .faulty th")).to_have_text("Rows with the fault (1 of 12)")
    expect(page.locator(".plot line")).to_be_attached()
    page.wait_for_selector(".graph canvas")
    label = page.locator(".graph").evaluate("(graph) => graph._cyreg.cy.nodes('.origin').data('label')")
    assert label == "raw.payments\nOrigin · 24 / 4,000"
    expect(page.locator(".panel-open-changes")).to_contain_text("stopped early")
    expect(page.locator(".panel-ruled-out")).not_to_contain_text("stopped early")
    expect(page.locator("#muting")).to_contain_text("mutes nothing")
    expect(button(page, "Accept the change")).to_have_count(0)

    unowned = "raw.payments has no owner."
    alarm = Alarm(detector="governance", origin=ORIGIN, summary=unowned)
    store.add(
        sample_case(id="a1", by_patrol=True, alarms=[alarm], causes=[sample_cause(summary=unowned)]), FILED
    )
    page.goto(f"{url}/#/case/a1")
    expect(page.locator("h1")).to_have_text(unowned)
    expect(page.locator(".head")).to_contain_text("Routed toplatform")
    expect(page.locator(".head")).not_to_contain_text("Owners")
    expect(page.locator("#muting")).to_contain_text("mutes this alarm")


def test_the_form_outlasts_ask_a_change_of_language_and_signing_in_again(page, site):
    url, store = site
    store.add(case := sample_case(), FILED)
    page.goto(f"{url}/#/case/{case.id}")
    rule, reason = page.locator(".rule input"), page.locator(".panel-verdict textarea")
    rule.uncheck()
    reason.fill("Half a thought")

    def is_kept():
        expect(rule).not_to_be_checked()
        expect(reason).to_have_value("Half a thought")

    page.locator(".head").get_by_role("link", name="Ask").click()
    expect(reason).to_have_count(0)
    page.go_back()
    is_kept()
    page.locator("#preferences").click()
    page.get_by_label("Language").select_option("de")
    page.keyboard.press("Escape")
    expect(button(page, "Verwerfen")).to_be_visible()
    is_kept()
    page.route("**/api/cases/*", lambda route: route.fulfill(status=401, json={"detail": "No."}), times=1)
    with store.edit(case.id) as (stored, _):
        stored.timeline.append(Event(stage="context", text="The page reads the case again."))
    page.locator("#token").fill(TOKEN)
    page.keyboard.press("Enter")
    is_kept()
    page.reload()
    is_kept()


def test_markup_is_text_and_a_full_case_is_accessible(page, site):
    url, store = site
    points = [Point(x="2026-03-13", rows=9, faulty=0), Point(x="2026-03-14", rows=9, faulty=4)]
    onset = Onset(asset=ORIGIN, axis=MARKUP, points=points, began="2026-03-14", segment=MARKUP)
    onset.segments = [Point(x=MARKUP, rows=9, faulty=4)]
    diff = f"--- a/m.sql\n+++ b/m.sql\n@@ -7,2 +7,2 @@\n select 1\n--- a comment\n+{MARKUP}\n"
    change = CodeChange(path=MARKUP, diff=diff, compared_with="the baseline")
    case = sample_case(
        causes=[sample_cause(summary=MARKUP, column=MARKUP, change=change, onset=onset, witness=MARKUP)],
        changes=[sample_change(summary=MARKUP)],
        remedies=[sample_fix(effects=[MARKUP], patch=None)],
        steps=[InvestigatorStep(number=1, tool="schema", thought=MARKUP, outcome=MARKUP)],
        proposals=[Proposal(id="p1", kind="owner", summary=MARKUP)],
        memory_notes=[MARKUP],
    )
    case.causes[0].contrast = Contrast(columns=[MARKUP], faulty=[[MARKUP]], sound=[[None]])
    case.checks[0].name = case.context.blast_radius[-1].name = case.evidence[0].sample[0][0] = MARKUP
    store.add(case, FILED)
    store.put_queries(case.id, [Query(id="q0000aaa1", purpose=MARKUP, sql=MARKUP, error=MARKUP)])
    page.goto(f"{url}/#/case/{case.id}")
    assert drawn(page, ".blast") == [MARKUP]
    page.locator("details").evaluate_all("(all) => all.forEach((each) => (each.open = true))")
    for place in ("h1", ".diff ins", ".where li", ".panel-steps", ".panel-memory", ".panel-stages td"):
        expect(page.locator(place).first).to_contain_text(MARKUP)
    for place in (".glance", ".panel-rows", ".panel-diagnosis", ".panel-open-changes", ".panel-remedies"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator(".case img, .case b")).to_have_count(0)
    expect(page.locator(".diff .removed")).to_have_text("8--- a comment")
    expect(page.locator(".when h3")).to_contain_text("From Mar 14, 2026")
    assert serious(page) == []
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert serious(page) == []
    assert not overflows(page)


def test_an_unexplained_case_shows_rows_and_slices_and_keeps_open_changes_apart(page, site):
    url, store = site
    store.add(case := unexplained_case(), FILED)
    page.goto(f"{url}/#/case/{case.id}")
    expect(page.locator(".panel-checks").get_by_role("cell", name="order-in-sample")).to_be_visible()
    for text in ("24 of 4,000", "All 9, not narrowed down"):
        expect(page.locator(".panel-trace").get_by_role("cell", name=text)).to_be_visible()
    expect(page.locator(".panel-open-changes")).to_contain_text("could not be tested")
    expect(page.locator(".panel-ruled-out")).not_to_contain_text("rates")
    assert serious(page) == []


def test_an_assumption_promotes_nothing_and_a_recall_tells_what_worked(page, site):
    url, store = site
    recall = Recall(source="urn:1", same_asset=True, proved=False, verdict="Agreed.", remedy="Reload it.")
    store.add(case := assuming_case(recalls=[recall]), FILED)
    page.goto(f"{url}/#/case/{case.id}")
    expect(page.locator(".panel-diagnosis")).to_contain_text(ASSUMPTION)
    expect(page.locator(".panel-verdict")).to_contain_text("The data may be right")
    expect(page.locator(".panel-memory")).to_contain_text("Its verdict: Agreed.Its remedy: Reload it.")


def test_a_refusal_and_a_dropped_stream_lose_nothing(page, tmp_path):
    app, store = reading_app(tmp_path)
    case = sample_case(proposals=[Proposal(id="p1", kind="owner", summary="Name an owner.")])
    kept = case.promotable[0].model_copy(update={"rule": "not_null", "statement": "payment_id is set"})
    case.causes[0].invariants.append(kept)
    store.add(case, FILED)
    sent = {}

    def refuse(route):
        sent[route.request.url.partition(case.id)[2]] = route.request.post_data_json
        route.fulfill(status=503, json={"detail": "Temporal is away."})

    page.route(re.compile("/verdict|/proposals/"), refuse)
    with served(app) as url:
        page.goto(f"{url}/#/case/{case.id}")
        page.get_by_label("payment_id is unique").uncheck()
        page.get_by_label("Your name").fill("on-call")
        button(page, "Acknowledge").click()
        button(page, "Approve").click()
        expect(page.get_by_role("alert")).to_have_text(["Temporal is away."] * 2)
        expect(page.locator(".case [aria-disabled=true]")).to_have_count(0)
        assert (sent["/verdict"]["invariants"], sent["/proposals/p1"]["decision"]) == ([kept.id], "approve")
        expect(page.locator(".connection")).to_have_text("Live")
        page.get_by_label("Reason").fill("Half a")
    expect(page.locator(".connection")).to_contain_text("Offline")
    with store.edit(case.id) as (stored, _):
        stored.timeline.append(Event(stage="context", text="Said while the page was away."))
        stored.cost.write_backs = 7
    with served(reading_app(tmp_path)[0], int(url.rpartition(":")[2])):
        expect(page.locator(".panel-stages")).to_contain_text("Said while the page was away.")
        expect(page.locator("[data-key=write_backs] dd")).to_have_text("7")
        page.keyboard.type(" thought")
        expect(page.get_by_label("Reason")).to_have_value("Half a thought")
        expect(page.get_by_label("payment_id is unique")).not_to_be_checked()


def test_300_assets_are_grouped_and_open_on_request(page, site):
    url, store = site
    case = wide_case()
    staging = "model.shop.stg_payments"
    case.context.column_edges = [
        ColumnEdge(source=ORIGIN, source_column="payment_id", target=staging, target_column="id")
    ]
    store.add(case, FILED)
    page.goto(f"{url}/#/case/{case.id}")
    assert [name.split()[0] for name in drawn(page, ".blast")] == ["100", "150", "50"]
    assert page.locator(".graph").evaluate("(graph) => graph._cyreg.cy.zoom()") > 0.9
    page.locator(".groups button", has_text=re.compile("^50 ")).press("Enter")
    assert {"mart_000", "mart_007"} < set(drawn(page, ".blast"))
    expect(page.locator(".groups :focus")).to_contain_text("42")
    button(page, "Group again").click()
    button(page, "Columns").click()
    assert (len(drawn(page, ".blast")), drawn(page, ".column")) == (3, ["id", "payment_id"])
    page.get_by_text("Show as a list").press("Enter")
    expect(page.locator("[data-key=blast] li")).to_have_count(300)


def test_a_shipped_recording_plays_and_a_wrong_file_is_refused(page, site):
    page.goto(f"{site[0]}/#/replay")
    notes = {"name": "notes.json", "mimeType": "application/json", "buffer": b"{}"}
    page.get_by_label("Load a recording").set_input_files(notes)
    expect(page.get_by_role("alert")).to_contain_text("recording")
    page.get_by_role("link", name="Its repeat").click()
    page.get_by_label("Speed").fill("1000")
    expect(button(page, "Play")).to_be_visible()
    expect(page.locator(".panel-memory")).to_contain_text("A recurrence of case")
    expect(button(page, "Acknowledge")).to_have_count(0)
    assert serious(page) == []


def test_a_stage_counts_a_repeated_query_as_the_total_does(page, site):
    url, store = site
    case, asked = sample_case(cost=Cost()), [Query(id="q1", purpose="the rows", sql="select 1")] * 2
    charge(case, Cost(warehouse_queries=2), stage="verification", queries=asked)
    store.add(case, FILED)
    store.put_queries(case.id, asked)
    page.goto(f"{url}/#/case/{case.id}")
    expect(page.locator(".counts [data-key=queries] dd")).to_have_text("2")
    expect(page.locator("[data-key=stage-verification] > summary")).to_contain_text("2 queries")


def test_neither_an_inbox_row_nor_the_trace_is_cut_off_on_a_phone(page, site):
    url, store = site
    case = traced_case()
    case.causes[0].summary *= 3
    case.slices += [case.slices[0].model_copy(update={"asset": f"model.shop.m{n}"}) for n in range(30)]
    store.add(case, FILED)
    page.set_viewport_size(PHONE)
    clipped = "(all) => all.some((e) => e.scrollHeight > e.clientHeight || e.scrollWidth > e.clientWidth)"
    for path, parts in (("", ".inbox-title, .inbox-facts"), (f"case/{case.id}", ".panel-trace .rows")):
        page.goto(f"{url}/#/{path}")
        expect(page.locator(parts).first).to_be_visible()
        assert not page.locator(parts).evaluate_all(clipped), parts
    expect(page.locator(".panel-trace tbody tr")).to_have_count(len(case.slices))
