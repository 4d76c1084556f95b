"""What the webhook, PagerDuty and Teams are sent, and which of their addresses gets it."""

import logging
from contextlib import ExitStack

import pytest

from rootcase.activities.delivery import notifiers
from rootcase.activities.delivery.notices import send_all
from rootcase.cases.models.case import DbtOptions, Verdict
from rootcase.cases.store import Store
from rootcase.cases.store.tables import notices
from rootcase.config.settings import load_settings
from rootcase.errors import UserError
from rootcase.runtime.json_logs import JsonFormatter
from rootcase.starter.doctor.examination import examine
from rootcase.starter.doctor.parts import Setup
from support.fake_alerts import KEY, OTHER_KEY, SECRET, TOKEN, FakePagerDuty, FakeTeams, FakeWebhook, runs
from support.fake_slack import nodes
from support.sample_case import CHECK, ORIGIN, asset, sample_case, sample_cause

ID = sample_case().id
ACKNOWLEDGED = {"status": "acknowledged", "verdict": Verdict(decision="acknowledge", by="ana")}
FINANCE = '[[alerts.routes]]\nto = "ROOTCASE_PAGERDUTY_KEY_FINANCE"\nowners = ["@Finance"]\n'
SEVERE = '[[alerts.routes]]\nto = "ROOTCASE_PAGERDUTY_KEY"\nmin_severity = "high"\n'


class Site:
    def __init__(self, root, stack):
        self.root = root
        self.fakes = [stack.enter_context(fake()) for fake in (FakeWebhook, FakePagerDuty, FakeTeams)]
        self.webhook, self.pagerduty, self.teams = self.fakes
        self.env = self.webhook.env | self.pagerduty.env | self.teams.env
        self.configure()
        self.store = Store(self.settings.home)

    def configure(self, toml="", **env):
        (self.root / "rootcase.toml").write_text(toml)
        self.settings = load_settings(self.root, self.env | env)

    def open(self, case=None):
        self.store.add(case := case or sample_case())
        return self.change(case.id)

    def change(self, case_id=ID, **changes):
        with self.store.edit(case_id) as (case, _):
            for name, value in changes.items():
                setattr(case, name, value)
            notifiers.announce(self.settings, self.store, case)
        self.send()
        return self.store.get(case_id)

    def send(self):
        for destination in notifiers.active(self.settings):
            send_all(self.settings, self.store, destination, reminders=True, stuck_too=True)


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        yield Site(tmp_path, stack)


def case_of(id_, owner, *, severe=True):
    case = sample_case(id=id_)
    case.context.owners = [owner]
    if not severe:
        case.context.blast_radius = []
    return case


def test_the_webhook_needs_only_its_url(site):
    site.env, site.webhook.secret = {"ROOTCASE_ALERT_URL": site.webhook.url}, None
    site.configure()
    site.open()
    [(headers, _)], [body] = site.webhook.requests, site.webhook.taken
    assert "webhook-signature" not in headers and body["event"] == "opened"
    assert body["incident"] | {"causes": [], "opened_at": ""} == {
        "id": ID,
        "status": "awaiting_verdict",
        "grade": "proven",
        "severity": "high",
        "title": "totals_match failed. Proven cause in raw.payments.payment_id.",
        "url": f"http://127.0.0.1:8000/#/case/{ID}",
        "opened_at": "",
        "recurrence_of": None,
        "owners": ["platform"],
        "checks": [CHECK],
        "causes": [],
        "blast_radius": ["model.shop.stg_payments", "model.shop.revenue", "exposure.shop.weekly_report"],
        "diagnosis": "",
        "verdict": None,
    }
    assert [cause["asset"] for cause in body["incident"]["causes"]] == [ORIGIN]


def test_a_lost_answer_repeats_the_delivery_with_its_id_and_pages_once(site):
    site.webhook.answers_to_lose = site.pagerduty.answers_to_lose = 1
    site.open()
    site.change(**ACKNOWLEDGED)
    first, again, other = (headers["webhook-id"] for headers, _ in site.webhook.requests)
    assert site.webhook.events == ["opened", "opened", "acknowledged"] and first == again != other
    assert [alert["state"] for alert in site.pagerduty.alerts] == ["acknowledged"]


def test_catching_up_stops_at_a_failure_and_goes_on_from_there(site):
    site.webhook.statuses = [503, 503, None, 503]
    site.open()
    site.change(**ACKNOWLEDGED)
    assert list(site.change(status="resolved").pending) == ["webhook"]
    assert site.webhook.events == ["opened"]
    site.send()
    assert site.webhook.events == ["opened", "acknowledged", "resolved"]


def test_a_dismissal_resolves_the_alert(site):
    site.open()
    site.change(status="dismissed", verdict=Verdict(decision="dismiss", by="ana", reason="A test load."))
    assert site.webhook.events == site.teams.events == ["opened", "dismissed"]
    assert [alert["state"] for alert in site.pagerduty.alerts] == ["resolved"]
    assert {"The case was dismissed by ana.", "A test load."} <= set(runs(site.teams.cards[1]))


def test_a_case_that_had_its_verdict_before_a_channel_was_on_pages_nobody(site):
    site.open(sample_case(**ACKNOWLEDGED))
    site.change(status="resolved")
    assert not any(fake.requests for fake in site.fakes)


def test_a_process_without_the_key_leaves_the_end_to_one_that_has_it(site):
    site.open()
    site.settings = load_settings(site.root, {})
    assert "pagerduty" in site.change(status="resolved").pending
    site.configure()
    site.send()
    assert site.pagerduty.events == ["trigger", "resolve"]


def test_the_first_route_that_fits_takes_a_case_and_keeps_it(site):
    site.configure(FINANCE + SEVERE, ROOTCASE_PAGERDUTY_KEY_FINANCE=OTHER_KEY)
    site.open(case_of("a", "finance"))
    site.open(case_of("b", "platform"))
    site.open(case_of("c", "platform", severe=False))
    assert [alert["name"][0] for alert in site.pagerduty.alerts] == [OTHER_KEY, KEY]
    assert site.teams.events == ["opened"] * 3

    severe = case_of("", "platform").context
    site.change("a", context=severe)
    site.change("a", status="resolved")
    site.change("c", context=severe)
    assert [alert["state"] for alert in site.pagerduty.alerts] == ["resolved", "triggered", "triggered"]


def test_an_unset_address_keeps_its_cases_pending_and_the_default_takes_the_rest(site):
    site.configure(FINANCE)
    waiting = site.open(case_of("a", "finance"))
    assert "ROOTCASE_PAGERDUTY_KEY_FINANCE is not set" in waiting.pending["pagerduty-finance"]
    assert site.open(case_of("b", "platform")).pending == {} and len(site.pagerduty.alerts) == 1


def test_users_text_stays_text_and_personal_values_stay_behind(site):
    hostile = "[click](https://a.example) **now** <at>Boss</at> {{DATE(2020-01-01T00:00:00Z)}}"
    site.configure(ROOTCASE_CONSOLE_URL="https://rootcase.example/")
    site.open(sample_case(causes=[sample_cause(summary=f"{hostile} zelda@example.com")]))
    [card] = site.teams.cards
    assert f"{hostile.replace('{{', '{ {')} [masked]" in runs(card)
    assert {node["type"] for node in nodes(card["body"])} == {"RichTextBlock", "TextRun"}
    assert card["actions"][0]["url"] == f"https://rootcase.example/#/case/{ID}"
    for fake in site.fakes:
        [(_, raw)] = fake.requests
        assert b"zelda" not in raw and b"order-in-sample" not in raw


def test_a_huge_case_is_within_every_limit(site):
    long = "\U0001f4a5" * 5000
    case = sample_case(
        causes=[sample_cause(summary=long, next_step=long, column=f"c{n}") for n in range(200)]
    )
    case.checks[0].name = long
    case.context.blast_radius = [asset(f"model.shop.m{n}") for n in range(5000)]
    assert site.open(case).pending == {} and all(fake.taken for fake in site.fakes)


@pytest.mark.parametrize(
    ("status", "words"), [(302, "redirects"), (400, "refused the alert"), (500, "answered 500")]
)
def test_a_failure_names_the_variable_and_never_its_value(site, caplog, status, words):
    caplog.set_level(logging.DEBUG)
    for fake in site.fakes:
        fake.down, fake.answer_headers = status, {"Location": fake.url}
    case = site.open()
    assert len(case.pending) == 3 and all(words in each for each in case.pending.values())
    assert "ROOTCASE_TEAMS_URL" in case.pending["teams"]
    assert not any(secret in case.model_dump_json() + caplog.text for secret in (TOKEN, KEY, SECRET))


def test_a_rate_limit_holds_its_own_destination(site):
    site.teams.statuses, site.teams.answer_headers = [429], {"Retry-After": "120"}
    site.open()
    site.change(**ACKNOWLEDGED)
    assert 100 < notices.held_for(site.store, "teams") <= 120
    assert len(site.teams.requests) == 1 and site.webhook.events == ["opened", "acknowledged"]


@pytest.mark.parametrize(
    ("toml", "env", "words"),
    [
        ("", {"ROOTCASE_ALERT_URL": "hooks.example/hush"}, "ROOTCASE_ALERT_URL is not valid. Give an http"),
        ("", {"ROOTCASE_TEAMS_URL": "https://me:hush@a.example/"}, "no user name"),
        ("", {"ROOTCASE_TEAMS_URL": "http://127.0.0.1:80800/hush"}, "ROOTCASE_TEAMS_URL is not valid"),
        ("", {"ROOTCASE_ALERT_SECRET": "hush"}, "ROOTCASE_ALERT_SECRET is not valid.*openssl rand"),
        (FINANCE, {"ROOTCASE_PAGERDUTY_KEY_FINANCE": "u+hush"}, "KEY_FINANCE is not valid.*32 characters"),
        ('[alerts]\nteams_url = "https://a.example/hush"', {}, "is a secret.*ROOTCASE_TEAMS_URL"),
        ('[[alerts.routes]]\nto = "https://a.example/hush"', {}, "the name of a variable"),
        ('[[alerts.routes]]\nto = "GITHUB_TOKEN"', {}, "the name of a variable"),
        (SEVERE.replace("high", "urgent"), {}, "min_severity.*'critical'"),
        (SEVERE + "owner = 'a'", {}, "The ones here are: to, owners, min_severity"),
    ],
)
def test_a_bad_setting_is_explained_and_not_quoted(site, toml, env, words):
    with pytest.raises(UserError, match=words) as refused:
        site.configure(toml, **env)
    assert "hush" not in str(refused.value)


def test_a_routes_address_is_a_secret_like_any_other(site):
    route, env = (
        '[[alerts.routes]]\nto = "ROOTCASE_TEAMS_URL_OPS"\n',
        {"ROOTCASE_TEAMS_URL_OPS": site.teams.url},
    )
    site.configure(route, **env)
    record = logging.makeLogRecord({"name": "rootcase", "levelname": "INFO", "msg": site.teams.url})
    assert TOKEN not in JsonFormatter(site.settings, env).format(record) + repr(site.settings.alerts.targets)
    model = '[[llm.endpoints]]\nname = "a"\nbase_url = "http://127.0.0.1"\nmodel = "m"\n'
    with pytest.raises(UserError, match="another service's secret"):
        site.configure(f'{route}{model}api_key_env = "ROOTCASE_TEAMS_URL_OPS"', **env)


def test_doctor_names_the_channels_and_sends_nothing(site, monkeypatch):
    def health(**env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        return dict(examine(Setup(site.root, DbtOptions()), ["alerts"]))["alerts"]

    assert health().status == "off"
    assert "ROOTCASE_CONSOLE_URL" in health(**site.env).fix
    site.configure(FINANCE + SEVERE)
    assert health(ROOTCASE_CONSOLE_URL="https://rootcase.example").status == "failed"
    found = health(ROOTCASE_PAGERDUTY_KEY_FINANCE=OTHER_KEY)
    assert (found.status, found.detail) == (
        "ok",
        "On, and not tried: pagerduty-finance for @Finance; pagerduty from high severity; webhook; teams."
        " The webhook is signed.",
    )
    assert not any(fake.requests for fake in site.fakes)

    site.teams.down = 401
    site.open()
    assert health().status == "warning" and "refused the alert with 401" in health().fix


def test_a_case_is_loaded_once_to_tell_which_destinations_are_behind(site, monkeypatch):
    case = site.open().model_copy(update=ACKNOWLEDGED)
    loads, load = [], site.store.load
    monkeypatch.setattr(site.store, "load", lambda case_id: loads.append(case_id) or load(case_id))
    assert (len(notifiers.alerts.behind(site.store, case)), loads) == (3, [ID])
