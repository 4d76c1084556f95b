"""The incident page in Chromium, while a worker on real Temporal handles the case."""

import re
import socket
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta

from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect

from rootcase.activities import context, verification
from rootcase.cases.models.case import Event
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.wording import CHANGE_ACCEPTED, RESOLVED_BY_HAND
from rootcase.console.listening import listening
from rootcase.starter.server.app import create_app
from rootcase.worker import connect
from support.console_api import TOKEN
from support.incident_page import FILED, button, drawn
from support.sample_case import (
    assuming_case,
)
from support.temporal import (
    CANARY,
    DUPLICATE_EVENT,
    DUPLICATE_ORDER,
    HEALTHY,
    retest,
    settings_for,
)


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
        expect(checks).to_contain_text("The check passed again, which resolved this case.")
        expect(checks).not_to_contain_text(re.compile("Fails|As it stands"))
        with store.edit(orders.id) as (case, _):
            case.timeline.append(Event(stage="verdict", text=f"ada {RESOLVED_BY_HAND}"))
        expect(checks).to_contain_text("did not run the checks again")
        expect(checks).not_to_contain_text("passed again")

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
