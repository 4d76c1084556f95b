"""What the page keeps and drops at a restart of the server, a change of language and a sign-out."""

import json
from urllib.parse import urlsplit

from playwright.sync_api import expect

from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from rootcase.console import recording
from support.browser import PHONE, chromium, overflows, page, served  # noqa: F401
from support.console_api import TOKEN, reading_app
from support.month import fill_catalog
from support.sample_case import sample_case

# ruff: noqa: F811

AWAY = "The server does not answer"


def ask(page, question):
    page.locator("[data-search]").fill(question)
    page.keyboard.press("Enter")
    expect(page.locator("article h2").first).to_have_text(question)
    return page.locator("article").first


def choose_language(page, language):
    view = page.locator(".view").element_handle()
    page.locator("#preferences").click()
    page.locator("dialog select").select_option(language)
    view.wait_for_element_state("hidden")
    page.keyboard.press("Escape")


def upload(page, file):
    content = {"name": "case.json", "mimeType": "application/json", "buffer": json.dumps(file).encode()}
    page.locator("[type=file]").set_input_files(content)


def test_the_error_clears_when_the_server_is_back(page, tmp_path):
    app, store = reading_app(tmp_path)
    store.add(sample_case())
    asking, unloaded = page.context.new_page(), page.context.new_page()
    with served(app) as url:
        page.goto(f"{url}/#/replay")
        expect(page.locator(".tape")).to_have_count(2)
        asking.goto(f"{url}/#/ask")
        expect(asking.locator(".ask-box")).to_be_visible()
        unloaded.goto(url)
        expect(unloaded.locator("[data-row]")).to_have_count(1)

    page.locator(".tape").first.click()
    ask(asking, "Which incidents are open?")
    unloaded.get_by_role("link", name="Analytics").click()
    for tab in (page, asking, unloaded):
        expect(tab.get_by_role("alert")).to_contain_text(AWAY)

    with served(app, urlsplit(url).port):
        expect(page.get_by_label("Position")).to_be_visible()
        expect(asking.locator(".ask-answer")).to_contain_text("c0ffee12")
        expect(unloaded.get_by_text("Share proven")).to_be_visible()
        for tab in (page, asking, unloaded):
            expect(tab.get_by_text(AWAY)).to_have_count(0)


def test_the_verdict_form_clears_its_error_when_the_server_is_back_and_keeps_the_draft(page, tmp_path):
    app, store = reading_app(tmp_path)
    store.add(sample_case())
    form = page.locator(".panel-verdict")
    with served(app) as url:
        page.goto(f"{url}/#/case/c0ffee12")
        form.get_by_label("Reason").fill("A test load")

    form.get_by_role("button", name="Dismiss").click()
    expect(form.get_by_role("alert")).to_contain_text(AWAY)

    with served(app, urlsplit(url).port):
        expect(page.get_by_text(AWAY).filter(visible=True)).to_have_count(0)
        expect(form.get_by_role("button", name="Dismiss")).to_be_enabled()
        expect(form.get_by_label("Reason")).to_have_value("A test load")


def test_a_recording_must_be_whole_and_stays_through_a_change_of_language_on_a_phone(page, tmp_path):
    app, _ = reading_app(tmp_path)
    case = recording.shipped()["first-incident"].model_dump(mode="json")
    file = {"format": recording.FORMAT, "version": recording.VERSION, "case": case}
    longest = max(range(len(case["timeline"])), key=lambda at: len(case["timeline"][at]["text"]))
    caption, position = page.locator(".player .caption"), page.locator(".player [type=range]")
    page.set_viewport_size(PHONE)
    with served(app) as url:
        page.goto(f"{url}/#/replay")
        upload(page, file | {"case": {name: part for name, part in case.items() if name != "causes"}})
        expect(page.get_by_role("alert")).to_contain_text("it lacks `case.causes`")
        expect(position).to_have_count(0)

        upload(page, file)
        page.get_by_label("Speed").fill("0.5")
        position.fill(str(longest))
        choose_language(page, "de")
        expect(position).to_have_value(str(longest))
        expect(page.locator(".player [type=number]")).to_have_value("0.5")
        expect(caption).to_contain_text(case["timeline"][longest]["text"])
        assert caption.evaluate("(p) => p.scrollWidth <= p.clientWidth && p.scrollHeight <= p.clientHeight")
        assert not overflows(page)

        page.locator("nav [href='#/replay']").click()
        expect(page.locator(".tape")).to_have_count(2)


def test_a_conversation_stays_through_a_change_of_language_and_is_referred_to_until_cleared(page, tmp_path):
    app, store = reading_app(tmp_path)
    fill_catalog(open_catalog(load_settings(tmp_path, {}), store))
    held = []
    with served(app) as url:
        page.goto(f"{url}/#/ask?q=What+feeds+costs%3F")
        page.route("**/api/ask", lambda route: held.append(route), times=1)
        page.get_by_label("Your question").press("Enter")
        page.get_by_label("Your question").fill("half a question")
        choose_language(page, "fr")
        expect(page.locator("[data-search]")).to_have_value("half a question")
        held[0].continue_()
        expect(page.locator(".ask-answer")).to_contain_text("payroll")
        reading = page.locator(".ask-reading")
        expect(reading).to_contain_text("costs")
        expect(page.locator(".ask-answer")).not_to_contain_text(reading.inner_text())

        expect(ask(page, "Bake a cake").locator(".ask-example").first).to_be_visible()
        expect(ask(page, "Who owns that?").locator(".ask-answer")).to_contain_text("people-ops")

        page.locator(".ask-clear").click()
        expect(page.locator("article")).to_have_count(0)
        expect(ask(page, "Who owns that?").locator(".ask-answer")).not_to_contain_text("people-ops")


def test_signing_out_ends_the_session_in_every_tab(page, tmp_path):
    app, store = reading_app(tmp_path)
    store.add(sample_case())
    page.context.set_extra_http_headers({})
    other, sign_out = page.context.new_page(), page.get_by_role("button", name="Sign out")
    with served(app) as url:
        page.goto(f"{url}/#token={TOKEN}/ask")
        expect(ask(page, "Which incidents are open?")).to_contain_text("c0ffee12")
        other.goto(f"{url}/#/case/c0ffee12")
        other.locator(".panel-verdict textarea").fill("half a reason")

        page.route("**/api/session", lambda route: route.abort(), times=1)
        sign_out.click()
        expect(page.get_by_role("alert")).to_contain_text("still signed in")
        sign_out.click()
        for tab in (page, other):
            expect(tab.get_by_label("Access token")).to_be_visible()
            expect(tab.get_by_text("c0ffee12")).to_have_count(0)
        expect(sign_out).to_have_count(0)
        assert page.context.cookies() == []
        assert page.request.get(f"{url}/api/inbox").status == 401

        page.get_by_label("Access token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".ask-box")).to_be_visible()
        expect(page.locator("article")).to_have_count(0)
        other.reload()
        expect(other.locator(".panel-verdict textarea")).to_have_value("")
