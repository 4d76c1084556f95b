"""Ask, on the small hand-built project. The blind questions are scored elsewhere."""

import json
from string import Formatter

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from rootcase.cases.models.case import Promotion
from rootcase.cases.models.finding import Invariant
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.console.ask import loading
from rootcase.console.ask.language import Languages
from rootcase.console.ask.models import MAX_QUESTION, Question
from rootcase.console.ask.router import router
from rootcase.console.ask.service import Asker
from rootcase.starter.cli import main
from rootcase.warehouse.dbt.nodes import Column
from support.catalog import (
    CUSTOMERS,
    JOINED,
    RAW,
    REPORT,
    REVENUE,
    STAGED,
    case_on,
    edited,
    published,
    shop,
    urn,
)
from support.fake_anthropic import FakeAnthropic

PROJECT = shop(edited(CUSTOMERS, columns={"email": Column("email", "", "text", ("pii",), {})}))
BELOW = {STAGED, JOINED, REVENUE, REPORT}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ask")
    home = load_settings(folder, {}).home
    published(home, PROJECT)
    store = Store(home)
    store.add(case_on(RAW, column="total"))
    store.add(case_on(CUSTOMERS, id="c0", status="resolved"))
    rule = Invariant(asset=RAW, rule="not_null", basis="learned", statement="total is set", sql="select 1")
    store.put_promotion(Promotion(urn="urn:li:assertion:a", case_id="c0", invariant=rule, suite="{}"))
    return folder


def asker_of(folder, env=None):
    settings = load_settings(folder, env or {})
    return Asker(settings, Store(settings.home))


@pytest.fixture(scope="module")
def ask(folder):
    asker = asker_of(folder)
    with pytest.MonkeyPatch.context() as patch:  # The project is in memory, so there is none to load.
        index = loading.Index
        patch.setattr(loading, "Index", lambda catalog, _, words: index(catalog, PROJECT, words))
        yield lambda text, **context: asker.ask(Question(text=text, **context))


@pytest.mark.parametrize(
    ("text", "language", "intent", "assets"),
    [
        ("Find all tables with PII", "en", "pii", {CUSTOMERS}),
        ("tables tagged daily", "en", "labelled", {REVENUE}),
        ("woh owns revnue", "en", "owner", {REVENUE}),
        ("what does the finance team own?", "en", "owned_by", {REVENUE}),
        ("Why is the dashboard stale?", "en", "why", {RAW, REPORT}),
        ("why is totals_match failing", "en", "why", {RAW}),
        ("What breaks if I drop this column?", "en", "impact", BELOW),
        ("what does staged feed?", "en", "impact", BELOW - {STAGED}),
        ("what is staged built on", "en", "upstream", {RAW}),
        ("What is derived from staged?", "en", "impact", BELOW - {STAGED}),
        ("What is staged built from?", "en", "upstream", {RAW}),
        ("¿Qué tablas usa staged?", "es", "upstream", {RAW}),
        ("¿Qué tablas usan staged?", "es", "impact", BELOW - {STAGED}),
        ("Quelles tables utilise staged ?", "fr", "upstream", {RAW}),
        ("Welche Tabellen verwendet staged?", "de", "upstream", {RAW}),
        ("staged使用哪些表", "zh-Hans", "upstream", {RAW}),
        ("staged被哪些表使用", "zh-Hans", "impact", BELOW - {STAGED}),
        ("Which tables hold no personal data?", "en", "pii", {RAW}),
        ("Which cases were dismissed?", "en", "history", set()),
        ("Which cases were resolved?", "en", "history", {CUSTOMERS}),
        ("who owns revenue and staged", "en", "owner", {REVENUE, STAGED}),
        ("Who owns revenue, and what depends on it?", "en", "owner", {REVENUE, REPORT}),
        ("what does the email column of customers mean", "en", "describe", {CUSTOMERS}),
        ("which dashboards use raw.orders", "en", "impact", {REPORT}),
        ("which assertions were promoted", "en", "promoted", {RAW}),
        ("que tablas no tienen dueno", "es", "unowned", {CUSTOMERS, STAGED, JOINED}),
        ("¿De dónde viene staged?", "es", "upstream", {RAW}),
        ("Quelles sont les colonnes de customers ?", "fr", "columns", {CUSTOMERS}),
        ("quels cas attendent un verdict", "fr", "verdicts", {RAW}),
        ("Was geht kaputt, wenn ich raw.orders loesche?", "de", "impact", BELOW),
        ("Kannst du mir sagen, wem revenue gehört?", "de", "owner", {REVENUE}),
        ("customers以前出过问题吗", "zh-Hans", "history", {CUSTOMERS}),
        ("列出所有仪表板", "zh-Hans", "search", {REPORT}),
        ("谁负责订单表", "zh-Hans", "owner", {RAW}),
    ],
)
def test_common_questions_are_answered_in_their_language(ask, text, language, intent, assets):
    answer = ask(text)
    assert (answer.language, answer.intent, set(answer.assets)) == (language, intent, set(map(urn, assets)))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "did not understand"),
        ("what is the weather in Paris", "will not guess"),
        ("drop the customers table", "only reads"),
        ("请删除customers", "只能查询"),
        ("who owns customers_archive", "Did you mean: customers"),
        ("who owns the customer churn table", "nothing called"),
        ("who owns revenue and unicorns", "will not guess"),
        ("who owns finance and staged", "did not understand"),
        ("what does not depend on staged", "did not understand"),
        ("which cases were opened on Tuesday", "will not guess"),
        ("who owns revenue and how large is it", "will not guess"),
        ("Was nutzt staged?", "Das kann die Quellen meinen"),
        ("what breaks if I drop customers.phone", "nothing called"),
        ("why is the unicorn dashboard stale", "nothing called"),
    ],
)
def test_it_gives_examples_instead_of_a_guess(ask, text, said):
    answer = ask(text)
    assert (answer.understood, answer.assets, bool(answer.examples)) == (False, [], True)
    assert said in answer.answer


def test_what_is_on_screen_comes_before_the_open_cases(ask):
    answer = ask("What breaks if I drop this column?", asset=CUSTOMERS, column="email")
    assert set(answer.assets) == set(map(urn, (JOINED, REVENUE, REPORT)))


def test_a_cause_is_stated_only_for_what_the_case_reaches(ask):
    assert ask("why is revenue wrong").cases == ["c1"]
    assert ask("why is customers wrong").cases == []


def test_every_language_has_every_phrase_and_understands_its_own_questions(ask):
    def blanks(language):
        return {k: {part[1] for part in Formatter().parse(v)} - {None} for k, v in language.phrases.items()}

    languages = Languages().by_code
    for code, language in languages.items():
        assert blanks(language) == blanks(languages["en"])
        for intent, form in language.questions.items():
            answer = ask(form.format(name="staged", other="revenue"))
            assert (answer.language, answer.intent) == (code, intent.replace("failed", "why")), form


def test_a_follow_up_is_about_the_last_answer_and_not_the_open_case(ask):
    def after(first, then):
        return ask(then, context=ask(first, case="c1").context, case="c1").assets

    assert after("What depends on revenue?", "Who owns that?") == [urn(REPORT)]
    assert after("What depends on revenue?", "Who owns it?") == [urn(REVENUE)]
    assert after("What depends on revenue?", "and joined?") == [urn(REVENUE), urn(REPORT)]
    assert after("What feeds revenue?", "Which of those hold PII?") == [urn(CUSTOMERS)]


def test_a_question_that_is_declined_gets_the_nearest_ones(ask):
    assert ask("what nourishes staged downstream").examples[:2] == [
        "What depends on staged?",
        "What feeds staged?",
    ]


def test_a_model_only_rewords_what_the_rules_cannot_read(folder):
    replies = [{"question": text, "language": "en"} for text in ("Who owns revenue?", "Who sold revenue?")]
    with FakeAnthropic(answer=lambda _: replies.pop(0)) as api:
        asker = asker_of(folder, api.env)
        ruled = asker.ask(Question(text="who owns revenue"))
        reworded, unread = (
            asker.ask(Question(text="whom do I bother re revenue, asks jo@example.com")) for _ in "12"
        )
    assert (ruled.chosen_by, len(api.requests), unread.understood) == ("rules", 2, False)
    assert (reworded.answer, reworded.chosen_by) == (ruled.answer, "claude-sonnet-5-6")
    assert "jo@example.com" not in json.dumps(api.requests)


def test_the_route_links_assets_and_bounds_the_question(folder):
    settings = load_settings(folder, {"ROOTCASE_DATAHUB_UI_URL": "https://hub.example"})
    app = FastAPI()
    app.include_router(router(settings, Store(settings.home)))
    client = TestClient(app)
    [link] = client.post("/api/ask", json={"text": "who owns revenue"}).json()["links"]
    assert link["url"].startswith("https://hub.example/dataset/urn%3Ali%3Adataset")
    assert client.post("/api/ask", json={"text": "x" * (MAX_QUESTION + 1)}).status_code == 422


def test_the_subject_of_a_lineage_answer_is_linked_but_not_counted(ask):
    answer = ask("what depends on revenue")
    assert answer.answer.splitlines()[:2] == [
        "Read as: What depends on revenue?",
        "Assets that depend on revenue, 1 in all:",
    ]
    assert answer.assets == [urn(REPORT)]
    assert [link.urn for link in answer.links] == [urn(REPORT), urn(REVENUE)]


def test_the_command_needs_no_project(folder, capsys):
    assert main(["ask", "who", "owns", "revenue", "--json", "--project", str(folder)]) == 0
    assert json.loads(capsys.readouterr().out)["assets"] == [urn(REVENUE)]
    assert main(["ask", "x" * (MAX_QUESTION + 1), "--project", str(folder)]) == 2
    assert "longer than 500 characters" in capsys.readouterr().err
