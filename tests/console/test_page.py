"""The frame, the inbox, the analytics and Ask, in Chromium against the real API and store."""

import json
import re
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect

from rootcase.activities.claims import claim
from rootcase.activities.intake.opening import NOT_REAL
from rootcase.activities.step import charge, note
from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import Context, Cost, Promotion
from rootcase.cases.models.finding import Check, Finding
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from rootcase.console.api.access import link
from rootcase.console.app import STATIC
from support.browser import PHONE, chromium, overflows, page, serious, served  # noqa: F401
from support.console_api import SIGNED_IN, reading_app
from support.month import CASES, fill_catalog, fill_month
from support.sample_case import CHECK, ORIGIN, sample_case, sample_cause

# ruff: noqa: F811

HTML = "<img src=x onerror=alert(1)><b>bold</b>"
OWNER = {
    "en": "Who owns payroll?",
    "es": "¿Quién es responsable de payroll?",
    "fr": "Qui est responsable de payroll ?",
    "de": "Wem gehört payroll?",
    "zh-Hans": "谁负责 payroll？",  # noqa: RUF001
}
# Chromium's recogniser needs its maker's servers, and a headless one has no voices.
SPEECH = """
window.SpeechRecognition = class {
  start() { window.microphone = this; }
  stop() { this.onend(); }
  abort() { this.aborted = true; }
};
window.hear = (transcript) => microphone.onresult?.({results: [[{transcript}]]});
window.spoken = [];
speechSynthesis.speak = ({text, lang}) => spoken.push({text, lang});
"""


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    folder = tmp_path_factory.mktemp("month")
    app, store = reading_app(folder)
    fill_month(store)
    fill_catalog(open_catalog(load_settings(folder, {}), store))
    with served(app) as url:
        yield url


@pytest.fixture
def fresh(tmp_path):
    app, store = reading_app(tmp_path)
    with served(app) as url:
        yield url, store


def ask(page, question):
    page.locator("[data-search]").fill(question)
    page.keyboard.press("Enter")
    expect(page.locator("article h2").first).to_have_text(question)
    return page.locator("article").first.locator(".ask-answer")


def test_the_inbox_follows_the_store_and_keeps_the_focus(page, fresh):
    url, store = fresh
    page.goto(url)
    expect(page.get_by_text("No cases yet")).to_be_visible()

    store.add(sample_case(id="first", status="investigating"))
    page.locator(".investigating [data-row]").focus()
    with store.edit("first") as (case, _):
        case.status = "awaiting_verdict"
    expect(page.locator(".awaiting_verdict [data-row]")).to_be_focused()
    expect(page).to_have_title("(1) Inbox · Rootcase")

    for number in range(50):
        store.add(sample_case(id=f"old{number}", status="resolved"))
    page.get_by_role("button", name="Show more (50 of 51)").click()
    expect(page.locator("[data-row]")).to_have_count(51)


def test_a_change_made_while_the_server_was_away_arrives(page, tmp_path):
    app, store = reading_app(tmp_path)
    with served(app) as url:
        page.goto(url)
        expect(page.locator(".connection")).to_have_text("Live")
    expect(page.locator(".connection")).to_have_text("Offline, retrying")
    store.add(sample_case())
    with served(app, urlsplit(url).port):
        expect(page.locator("[data-row]")).to_have_count(1)
        expect(page.locator(".connection")).to_have_text("Live")


def test_filters_narrow_the_inbox_and_survive_a_reload(page, month):
    page.goto(month)
    rows = page.locator("[data-row]")
    expect(rows).to_have_count(CASES)
    page.get_by_role("radio", name="Open").check()
    expect(rows).to_have_count(5)
    page.get_by_role("searchbox").fill("EMAIL")
    expect(rows).to_have_text([re.compile("c0ffee02")])
    page.reload()
    expect(rows).to_have_count(1)
    page.get_by_label("Grade").select_option("verified")
    page.get_by_role("button", name="Clear the filters").click()
    expect(rows).to_have_count(CASES)


def test_a_filter_in_the_address_takes_several_values(page, fresh):
    url, store = fresh
    for severity, status, grade in (
        ("critical", "resolved", "proven"),
        ("high", "dismissed", "verified"),
        ("low", "acknowledged", "unexplained"),
    ):
        alarm = Alarm(detector="skew", origin="urn:li:dataset:x", summary="", severity=severity)
        store.add(sample_case(id=severity, alarms=[alarm], status=status, grade=grade))
    shown = page.locator(".inbox-severity")

    page.goto(f"{url}/#/?severity=high,critical")
    expect(shown).to_have_text(["High", "Critical"])
    expect(page.get_by_label("Severity").locator(":checked")).to_have_text("High or Critical")
    page.get_by_label("Grade").select_option("proven")
    expect(shown).to_have_text(["Critical"])
    assert page.url.endswith("grade=proven&severity=high,critical")
    page.goto(f"{url}/#/?grade=proven&grade=unexplained")
    expect(shown).to_have_text(["Low", "Critical"])
    page.goto(f"{url}/#/?status=acknowledged,dismissed")
    expect(shown).to_have_text(["Low", "High"])
    expect(page.locator(".closed h2")).to_have_text("Closed 1")
    page.goto(f"{url}/#/?severity=high,urgent")
    expect(page.get_by_role("alert")).to_contain_text("`severity`")
    expect(shown).to_have_count(0)


def test_html_in_names_is_shown_as_text(page, fresh):
    url, store = fresh
    cause = sample_cause(asset=f"source.shop.raw.{HTML}", summary=HTML)
    for name in ("one", "two"):
        store.add(sample_case(id=name, causes=[cause], context=Context(owners=[HTML])))
    rule = cause.invariants[0].model_copy(update={"statement": HTML})
    store.put_promotion(Promotion(urn="urn:li:assertion:a", case_id="one", invariant=rule, suite="{}"))

    def shown(selector):
        expect(page.locator(selector).first).to_contain_text(HTML)
        assert page.locator("main img, main b").count() == 0

    page.goto(url)
    shown(".inbox-title")
    shown(".inbox-facts")
    page.goto(f"{url}/#/analytics")
    shown("[aria-label='Repeat offenders']")
    shown("[aria-label='Promoted assertions']")
    page.goto(f"{url}/#/ask")
    expect(page.locator(".ask-box")).to_be_visible()
    ask(page, "Which incidents are open?")
    shown(".ask-answer")
    ask(page, HTML)
    shown("article h2")


def test_the_keyboard_reaches_everything(page, month):
    page.goto(month)
    rows, press = page.locator("[data-row]"), page.keyboard.press
    expect(rows).to_have_count(CASES)
    press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_in_viewport()
    press("Enter")
    expect(page.get_by_role("main")).to_be_focused()
    page.keyboard.type("jjjk")
    expect(rows.nth(1)).to_be_focused()
    expect(rows.nth(1)).to_have_css("outline-style", "solid")
    page.keyboard.type("/jk")
    expect(page.get_by_role("searchbox")).to_have_value("jk")
    press("Escape")
    page.keyboard.type("gn")
    expect(page.get_by_role("heading", level=1)).to_have_text("Analytics")

    press("?")
    assert serious(page) == []
    page.get_by_label("Keyboard shortcuts").press("Space")
    press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.type("gi")
    assert page.evaluate("() => location.hash") == "#/analytics"


def test_analytics_gives_figures_in_the_chosen_language_and_theme(page, month):
    page.goto(f"{month}/#/analytics")
    expect(page.locator(".stat", has_text="Share proven")).to_contain_text("74%17 of 23")
    expect(page.locator(".stat", has_text="by memory")).to_contain_text("Repeats recognised6")
    card = page.locator("section", has_text="Cases opened")
    card.locator("summary").click()
    assert sum(map(int, card.locator("td.num").all_inner_texts())) == CASES
    page.get_by_role("radio", name="7 days").check()
    expect(card.get_by_role("row")).to_have_count(1 + 7)

    page.locator("#preferences").click()
    expect(page.get_by_role("dialog")).to_contain_text("model-written")
    page.get_by_role("radio", name="Dark").check()
    page.get_by_label("Language").select_option("de")
    page.reload()
    expect(page.locator(".stat", has_text="LLM-Kosten")).to_contain_text("0,00 $")
    expect(page.locator("html[lang=de][data-theme=dark]")).to_be_visible()


def test_analytics_counts_a_case_that_was_investigated_again_once_and_counts_dismissals(page, fresh):
    url, store = fresh
    promoted = Check(id="urn:li:assertion:a", kind="assertion", name="unique", assets=[ORIGIN])
    rule = sample_cause().invariants[0]
    store.put_promotion(Promotion(urn=promoted.id, case_id="earlier", invariant=rule, suite="{}"))

    def investigate(case_id, cost, *causes):
        case = sample_case(id=case_id, causes=[])
        charge(case, cost, stage="investigator")
        store.add(case)
        claim(store, case_id, [Finding(checks=[CHECK], grade="proven", causes=[each]) for each in causes])

    investigate("first", Cost(usd=2, warehouse_queries=9), sample_cause(), sample_cause(column="other"))
    investigate("again", Cost(usd=1, warehouse_queries=157, unpriced_calls=1), sample_cause())
    with store.edit("first") as (case, _):
        note(case, "resolution", NOT_REAL)
    for name, muted_by in (("noise", None), ("muted", "noise")):
        store.add(sample_case(id=name, status="dismissed", muted_by=muted_by, checks=[promoted]))

    page.goto(f"{url}/#/analytics")
    expect(page.locator(".stats.wide .stat")).to_have_text(
        [
            "Cases4Still open: 2",
            "Resolved0",
            "Dismissed2As muted repeats: 1",
            "Share proven100%4 of 4",
            "Repeats recognised1by memory",
            "Catches0by promoted assertions",
            "LLM cost$3.00without models that have no price set",
        ]
    )
    expect(page.locator("section", has_text="Time to resolve")).to_contain_text("No case has got this far")


def test_axe_finds_nothing_serious_in_either_theme(page, month):
    """Dark is audited at the width of a phone, so that both layouts are covered too."""
    page.goto(month)
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        expect(page.locator("html")).to_have_attribute("data-theme", theme)
        for path, ready in (("/", "[data-row]"), ("/analytics", ".mini"), ("/ask", ".ask-box")):
            page.goto(f"{month}/#{path}")
            expect(page.locator(ready).first).to_be_visible()
            if path == "/ask":
                expect(ask(page, "What needs a verdict?").get_by_role("link").first).to_be_visible()
            assert (serious(page), overflows(page)) == ([], False), (theme, path)
        page.set_viewport_size(PHONE)

    page.evaluate("() => document.body.append(document.createElement('button'))")
    assert [found.partition(":")[0] for found in serious(page)] == ["button-name"], "the audit can fail"


def test_a_question_is_typed_in_each_language_where_speech_is_missing(page, month):
    page.add_init_script("delete window.SpeechRecognition; delete window.webkitSpeechRecognition;")
    page.goto(f"{month}/#/ask")
    page.get_by_role("button", name="Who owns …?").click()
    expect(page.locator(".ask-mic")).to_have_count(0)
    page.keyboard.type("payroll\n")
    expect(page.locator(".ask-answer")).to_contain_text("people-ops")

    for language, question in OWNER.items():
        strings = json.loads((STATIC / "i18n" / language / "ask.json").read_text(encoding="utf-8"))
        page.locator("#preferences").click()
        page.locator("dialog select").select_option(language)
        expect(page.locator("[data-search]")).to_have_attribute("aria-label", strings["ask.label"])
        page.keyboard.press("Escape")

        answer = ask(page, question)
        expect(answer).to_contain_text("people-ops")
        expect(answer).to_have_attribute("lang", language)
        page.locator("article").first.get_by_role("link", name="hr.payroll").first.click()
        expect(answer).to_contain_text("salary")


def test_every_starter_is_understood(month):
    for language in OWNER:
        strings = json.loads((STATIC / "i18n" / language / "ask.json").read_text(encoding="utf-8"))
        for key in (key for key in strings if key.startswith("ask.example.")):
            question = {"text": strings[key].replace("…", "payroll"), "lang": language}
            reply = requests.post(f"{month}/api/ask", json=question, headers=SIGNED_IN, timeout=30).json()
            intent = {"stale": "why", "drop": "impact"}.get(name := key.rpartition(".")[2], name)
            assert (reply["intent"], reply["language"]) == (intent, language), question


def test_speech_fills_the_box_and_sends_nothing_by_itself(page, month):
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.add_init_script(SPEECH)
    page.goto(f"{month}/#/ask")
    box, talk = page.get_by_label("Your question"), page.get_by_role("button", name="Talk")
    expect(talk).to_have_accessible_description(re.compile("may send the audio to its maker"))

    talk.press("Space")
    page.evaluate("() => hear('acknowledge c0ffee01')")
    talk.press("Space")
    expect(box).to_have_value("acknowledge c0ffee01")
    assert posts == []
    box.press("Enter")
    expect(page.locator(".ask-answer")).to_be_visible()
    assert posts == [f"{month}/api/ask"]

    talk.click(delay=500)
    expect(talk).to_have_attribute("aria-pressed", "false")
    talk.press("Space")
    page.evaluate("() => hear('who owns pay roll')")
    box.fill("who owns payroll")
    page.evaluate("() => hear('late words')")
    box.press("Enter")
    expect(page.locator(".ask-answer").first).to_contain_text("people-ops")
    assert page.evaluate("() => [microphone.aborted, spoken]") == [True, []]
    page.get_by_role("button", name="Read aloud").first.click()
    assert "people-ops" in page.evaluate("() => spoken[0].text")

    talk.press("Space")
    page.evaluate("() => { microphone.onerror({error: 'not-allowed'}); microphone.onend(); }")
    expect(page.get_by_text("The microphone is blocked.")).to_be_visible()


def test_the_token_is_asked_for_once(page, tmp_path):
    token = "a-token-for-this-test-only-0123456789"
    app, store = reading_app(tmp_path, on_loopback=False, ROOTCASE_API_TOKEN=token)
    store.add(sample_case())
    page.context.set_extra_http_headers({})
    with served(app) as url:
        page.goto(f"{url}/#/ask")
        page.get_by_label("Access token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not this server")
        page.keyboard.insert_text(token)
        page.keyboard.press("Enter")
        expect(page.locator(".connection")).to_have_text("Live")
        page.goto(url)
        expect(page.locator("[data-row]")).to_have_count(1)
        assert token not in json.dumps(page.context.storage_state())


def test_the_printed_address_signs_in_and_loses_its_token(page, tmp_path):
    app, store = reading_app(tmp_path, ROOTCASE_API_TOKEN="")
    store.add(sample_case())
    page.context.set_extra_http_headers({})
    with served(app) as url:
        page.goto(link(url, load_settings(tmp_path, {})))
        expect(page.locator("[data-row]")).to_have_count(1)
        assert "token" not in page.url
