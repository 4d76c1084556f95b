"""The incident and replay views in Chromium: one incident on real Temporal, then stored cases."""

import re
import socket
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta

import pytest
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect

from rootcase.activities import context, verification
from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import Event
from rootcase.cases.models.finding import CodeChange, Contrast, Onset, Point, Query, Recall
from rootcase.cases.models.investigator import InvestigatorStep
from rootcase.cases.models.lineage import ColumnEdge
from rootcase.cases.models.progress import Progress
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.wording import CHANGE_ACCEPTED, RESOLVED_BY_HAND
from rootcase.console.listening import listening
from rootcase.starter.server.app import create_app
from rootcase.worker import connect
from support.browser import DESKTOP, PHONE, launched, overflows, serious, served
from support.console_api import SIGNED_IN, TOKEN, reading_app
from support.once import built_once
from support.projects import DbtProject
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
from support.temporal import (
    CANARY,
    DUPLICATE_EVENT,
    DUPLICATE_ORDER,
    HEALTHY,
    build_shop,
    retest,
    settings_for,
)
from support.wide_case import wide_case

FILED = Progress(has_evidence=True, outcome=["c0ffee12"], revision=1, filed=1)
MARKUP = "<img src=x><b>bold</b>"


def drawn(page, selector):
    """The first line of each label on the canvas, which Cytoscape keeps on its container."""
    page.wait_for_selector(".graph canvas")
    script = "(graph, selector) => graph._cyreg.cy.nodes(selector).map((node) => node.data('label'))"
    return sorted(label.split("\n")[0] for label in page.locator(".graph").evaluate(script, selector))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def hold(monkeypatch, module, name):
    """Makes a step wait for the test, which can then look at the page between two stages."""
    go, real = threading.Event(), getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **options: go.wait(120) and real(*args, **options))
    return go


@contextmanager
def stale_tab(page):
    """A second tab on the same case, which hears of no change."""
    with page.context.new_page() as tab:
        tab.route("**/api/events*", lambda route: route.abort())
        tab.goto(page.url)
        expect(tab.locator(".panel-verdict.due")).to_be_visible()
        page.bring_to_front()
        yield tab


@contextmanager
def live(project):
    """Temporal, a worker and the console, on a loop of their own: Playwright has this thread's."""

    @asynccontextmanager
    async def running(listener):
        async with (
            connect(settings_for(project, ROOTCASE_API_TOKEN=TOKEN), long_running=True) as responder,
            listening(create_app(responder), listener),
        ):
            yield responder

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(running(listener)) as responder,
    ):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", responder, portal


@pytest.fixture(scope="module")
def window():
    """Shared, since a window costs seconds of CPU. Each test's port gives it storage of its own."""
    with launched() as browser:
        profile = browser.new_context(
            viewport=DESKTOP, locale="en-US", timezone_id="UTC", reduced_motion="reduce"
        )
        profile.set_extra_http_headers(SIGNED_IN)
        profile.new_page()  # The window would close with its last tab.
        yield profile


@pytest.fixture
def page(window):
    problems = []
    with window.new_page() as tab:
        tab.on("pageerror", lambda error: problems.append(str(error)))
        tab.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield tab
    assert problems == []


@pytest.fixture
def site(tmp_path):
    app, store = reading_app(tmp_path)
    with served(app) as url:
        yield url, store


@pytest.fixture
def shop(tmp_path_factory, tmp_path):
    return DbtProject(built_once(tmp_path_factory, "workflows-shop", build_shop)).copy(tmp_path / "shop")


def test_an_incident_unfolds_is_acknowledged_and_replays(page, shop, monkeypatch):
    retest(shop, DUPLICATE_ORDER)
    verify, fetch = hold(monkeypatch, verification, "verify"), hold(monkeypatch, context, "fetch_context")
    heading, status = page.locator("h1"), page.locator(".head .status")
    with live(shop) as (url, responder, portal):
        page.goto(f"{url}/#token={TOKEN}")  # A download carries only the cookie.
        investigating = portal.start_task_soon(responder.investigate)
        try:
            page.locator("a[href^='#/case/']").first.click()
            expect(heading).to_contain_text("Looking for the cause of unique_orders_id")
            button(page, "Evidence: Done").click()
            evidence = page.locator("[data-key=stage-evidence]")
            expect(evidence).to_contain_text(re.compile("select", re.IGNORECASE))
            assert drawn(page, ".origin") == []

            verify.set()
            expect(page.locator(".grade")).to_contain_text("Proven")
            expect(page.locator(".sides")).to_contain_text(re.compile("Fails1 failing row.*Passes0 failing"))
            assert (drawn(page, ".origin.on"), drawn(page, ".blast")) == (["raw.orders"], [])
            page.get_by_label("Reason").fill("The loader ran")
        finally:
            verify.set()
            fetch.set()
        expect(status).to_have_text("Awaiting verdict")
        assert drawn(page, ".blast.on") == ["revenue"]
        page.keyboard.type(" twice")
        expect(page.get_by_label("Reason")).to_have_value("The loader ran twice")
        expect(evidence).to_have_attribute("open", "")
        expect(page.get_by_role("link", name="Temporal")).to_have_attribute("href", re.compile("/workflows/"))

        (case,) = investigating.result(60)
        page.get_by_label("Your name").fill("on-call")
        button(page, "Acknowledge").click()
        expect(page.locator(".promotion").first).to_contain_text(case.promotable[0].statement, timeout=90_000)
        expect(page.locator(".panel-verdict")).to_be_focused()
        case = responder.store.get(case.id)
        assert (case.verdict.by, case.verdict.reason) == ("on-call", "The loader ran twice")
        assert page.locator(".promotion code").all_text_contents() == case.promoted
        expect(page.locator("[data-key=queries] dd")).to_have_text(str(case.cost.warehouse_queries))

        ask = page.locator(".head").get_by_role("link", name="Ask")
        expect(ask).to_have_attribute("href", f"#/ask?case={case.id}")
        page.locator(".head").get_by_role("link", name="Replay").click()
        page.get_by_label("Position").fill("0")
        expect(heading).to_contain_text("Looking for")
        expect(page.locator(".promotion, .sides")).to_have_count(0)
        assert drawn(page, ".on") == ["unique_orders_id"]
        page.get_by_label("Speed").fill("40")
        button(page, "Play").click()
        expect(status).to_have_text("Acknowledged")
        assert drawn(page, ".blast.on") == ["revenue"]

        with page.expect_download() as download:
            page.get_by_role("link", name="Export").click()
        page.goto(f"{url}/#/replay")
        page.get_by_label("Load a recording").set_input_files(download.value.path())
        page.get_by_label("Position").press("End")
        expect(heading).to_have_text(case.causes[0].summary)
        expect(page.locator(".promotion")).to_have_count(len(case.promoted))


def test_a_patch_is_taken_the_first_decision_stands_and_closed_cases_say_so(page, shop):
    retest(shop, f"{DUPLICATE_ORDER}; {DUPLICATE_EVENT}")
    with live(shop) as (url, responder, portal):
        store, status = responder.store, page.locator(".head .status")
        events, orders = sorted(portal.call(responder.investigate), key=lambda case: case.checks[0].name)
        for each in (events, orders):
            with store.edit(each.id) as (case, _):
                case.proposals = [Proposal(id="p1", kind="owner", summary="Name an owner.")]
                case.context.owners = ["platform"]

        page.goto(f"{url}/#/case/{orders.id}")
        rows = page.locator(".panel-rows")
        expect(rows.locator(".faulty td")).to_have_text(["3", "30", "[masked]"])
        expect(rows.locator(".sound td").first).to_have_text("3")
        assert CANARY not in page.content()
        takes_a_patch(page, shop.root)

        with stale_tab(page) as late:
            page.get_by_label("Why (optional)").fill("It has one")
            button(page, "Reject").click()
            expect(page.get_by_role("alert")).to_have_text("Say who decides.")
            page.keyboard.type("Ada")
            button(page, "Reject").click()
            expect(page.locator(".panel-proposals")).to_contain_text("Rejected AdaIt has one")
            (proposal,) = store.get(orders.id).proposals
            assert (proposal.decided_by, proposal.reason) == ("Ada", "It has one")
            button(page, "Acknowledge").click()
            expect(status).to_have_text("Acknowledged", timeout=90_000)
            expect(page.get_by_role("alert")).to_have_count(0)

            late.get_by_label("Your name").fill("Bo")
            # Both at once, since the reply to either brings the tab up to date.
            late.locator("[data-action=reject], [data-action=acknowledge]").evaluate_all(
                "(all) => all.forEach((each) => each.click())"
            )
            lost = "Another decision came first, and it stands. Yours was not applied."
            expect(late.get_by_role("alert")).to_have_text([lost, lost])
            expect(late.locator(".panel-verdict")).to_contain_text("Acknowledged by Ada")

        page.goto(f"{url}/#/case/{events.id}")
        until = events.opened_at + timedelta(days=30)
        expect(button(page, "Dismiss")).to_have_accessible_description(
            re.compile(f"mutes unique_events_id until {until:%b} {until.day}, {until.year}")
        )
        page.get_by_label("Your name").fill("Cy")
        severity = page.locator(".head .bar .badge").text_content()
        button(page, "Dismiss").click()
        expect(page.get_by_role("alert")).to_contain_text("Say why")
        page.keyboard.type("A test load")
        button(page, "Dismiss").click()
        expect(status).to_have_text("Dismissed")
        assert store.get(events.id).verdict.reason == "A test load"

        retest(shop, f"{HEALTHY} {DUPLICATE_EVENT}")
        (muted,) = portal.call(responder.investigate)
        page.goto(f"{url}/#/case/{muted.id}")
        expect(page.locator(".panel-verdict")).to_contain_text("Muted: Cy dismissed an earlier case")
        skipped = ["Context", "Remedies", "Write-back", "Verdict", "Resolution"]
        expect(page.locator(".progress .skipped")).to_have_text(skipped)
        expect(page.locator(".progress .skipped span").first).to_have_css(
            "text-decoration-line", "line-through"
        )
        expect(page.locator(".glance")).to_contain_text("Routed toplatform")
        expect(page.locator(".head .bar .badge")).to_have_text(severity)
        assert drawn(page, ".upstream") == []

        page.goto(f"{url}/#/case/{orders.id}")
        checks = page.locator(".panel-checks")
        expect(checks).to_contain_text("The check passes again.")
        expect(checks).not_to_contain_text(re.compile("Fails|As it stands"))
        with store.edit(orders.id) as (case, _):
            case.timeline.append(Event(stage="verdict", text=f"ada {RESOLVED_BY_HAND}"))
        expect(checks).to_contain_text("did not run the checks again")
        expect(checks).not_to_contain_text("passes again")

        store.add(case := assuming_case(), FILED.model_copy(update={"workflow_id": "assuming"}))
        page.goto(f"{url}/#/case/{case.id}")
        button(page, "Accept the change").click()
        expect(page.locator(".panel-verdict blockquote")).to_have_text(CHANGE_ACCEPTED)
        assert (store.get(case.id).status, store.get(case.id).promoted) == ("acknowledged", [])
        refused = page.request.post(f"{url}/api/cases/{orders.id}/verdict", data={"decision": "accept"})
        assert refused.status == 400 and "no change to accept" in refused.text()


def takes_a_patch(page, project):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    fix = page.locator(".panel-remedies details[open]")
    expect(fix).to_contain_text("Workaround: the source stays wrong")
    with page.expect_download() as download:
        button(fix, "Download").click()
    expect(fix).to_contain_text(f"git apply {download.value.suggested_filename}")
    for without_clipboard_api in (False, True):
        page.evaluate(
            """async (hide) => {
                window.board = navigator.clipboard;
                await board.writeText("");
                document.querySelector(".panel-remedies [role=status]").textContent = "";
                if (hide) Object.defineProperty(navigator, "clipboard", { value: undefined });
            }""",
            without_clipboard_api,
        )
        button(fix, "Copy").click()
        expect(fix.get_by_role("status")).to_have_text("Copied")
        assert page.evaluate("board.readText()").encode() == download.value.path().read_bytes()
    model = project / "models" / "orders.sql"
    before = model.read_text()
    subprocess.run(["git", "apply", download.value.path()], cwd=project, check=True)
    assert "distinct" in model.read_text()
    model.write_text(before)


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
    expect(page.locator(".panel-memory")).to_contain_text("Its verdict: Agreed.What worked then: Reload it.")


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
