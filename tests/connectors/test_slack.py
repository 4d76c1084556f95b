"""The card and its thread, through the real SDK."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from slack_sdk import WebClient

from rootcase.cases.models.case import DbtOptions, Promotion, Verdict, now
from rootcase.cases.models.progress import Progress
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.remedy import Remedy
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.guard import gate
from rootcase.connectors.slack import notify
from rootcase.errors import TransientError, UserError
from rootcase.starter.doctor.examination import examine
from rootcase.starter.doctor.parts import Setup
from support.fake_slack import APP_TOKEN, CHANNEL, SCOPES, FakeSlack, buttons, texts
from support.sample_case import sample_case, sample_cause

ID = sample_case().id
HOSTILE = "<!channel> <@U0BOSS> @here *bold* _it_ `code` <https://a.example|click> https://b.example &"


@pytest.fixture
def slack():
    with FakeSlack() as fake:
        yield fake


class Site:
    def __init__(self, root, slack):
        self.root, self.slack = root, slack
        self.configure("")
        self.store = Store(self.settings.home)

    def configure(self, toml, **env):
        (self.root / "rootcase.toml").write_text(f"[slack]\n{toml}")
        self.settings = load_settings(self.root, self.slack.env | env)

    def sync(self, case=None):
        if case:
            self.store.put(case, self.store.progress(case.id) or Progress(revision=1))
        notify.sync(self.settings, self.store, self.cleared(case.id if case else ID))

    def nudge(self, level):
        notify.nudge(self.settings, self.store, self.cleared(ID), level)

    def cleared(self, case_id):
        return gate.outbound(self.store.get(case_id), "slack")


@pytest.fixture
def site(tmp_path, slack):
    return Site(tmp_path, slack)


def owned_by(*owners, domains=()):
    case = sample_case()
    case.context.owners, case.context.origins[0].domains = list(owners), list(domains)
    return case


def test_the_card_tells_the_case_and_updates_in_place(site, slack):
    site.configure('mentions = { Platform = "S0PLATFORM" }')
    case = sample_case(
        remedies=[Remedy(id="backfill", kind="backfill", cause="", title="Load the day again")],
        proposals=[Proposal(id="p1", kind="owner", summary="Make finance an owner")],
        links={"github_pull": "https://github.example/acme/shop/pull/7"},
    )
    site.sync(case)
    [card] = slack.cards
    for part in (
        *("totals_match failed", "Cause: proven", "12 extra copies", "1,340 failing rows → 0 failing rows"),
        *("weekly_report", "<!subteam^S0PLATFORM>", "payment_id is unique", "Load the day again"),
        "<https://github.example/acme/shop/pull/7|Pull request #7>",
    ):
        assert part in texts(card)
    assert {each["action_id"]: each["value"] for each in buttons(card)} == {
        "acknowledge": f"{ID} {case.promotable[0].id}",
        "dismiss": ID,
        "approve": f"{ID} p1",
        "reject": f"{ID} p1",
    }
    site.sync()
    assert len(slack.calls) == 1

    verdict = Verdict(decision="dismiss", by="operations", reason="A planned reload.")
    site.sync(sample_case(status="dismissed", verdict=verdict))
    assert slack.messages == [card] and buttons(card) == []
    assert "Dismissed by operations.\nA planned reload." in texts(card)


def test_an_unexplained_case_states_no_cause(site, slack):
    site.sync(sample_case(grade="unexplained", causes=[]))
    shown = texts(slack.cards[0])
    assert "No cause could be shown" in shown and "promotes 0 invariants" in shown and "→" not in shown


def test_the_button_names_stored_invariants_that_are_not_retired(site, slack):
    [rule] = sample_cause().invariants
    masked = rule.model_copy(update={"rule": "sql", "sql": "select 'someone@example.com'", "statement": "S"})
    site.store.put_promotion(Promotion(urn="u", case_id="old", invariant=rule, suite="", retired_at=now()))
    site.sync(sample_case(causes=[sample_cause(invariants=[rule, masked])]))
    assert buttons(slack.cards[0])[0]["value"] == f"{ID} {masked.id}"
    assert rule.statement not in texts(slack.cards[0])


@pytest.mark.parametrize("value", [HOSTILE, HOSTILE + "<&" * 400], ids=["short", "long"])
def test_values_arrive_as_plain_text_within_the_limits(site, slack, value):
    [rule] = sample_cause().invariants
    rules = [rule.model_copy(update={"columns": [f"c{n}"], "statement": value}) for n in range(20)]
    causes = [sample_cause(column=value, kind=f"k{n}", summary=value, invariants=rules) for n in range(4)]
    case = owned_by(value)
    case.checks[0].name = value
    case.causes, case.links = causes, {"github_issue": "https://a.example/<!here>/issues/1"}
    case.proposals = [Proposal(id=f"p{n}", kind="owner", summary=value) for n in range(30)]
    site.sync(case)
    site.nudge("remind")
    assert "&lt;!channel&gt; &lt;@U0BOSS&gt; @here *bold*" in texts(slack.cards[0], ["plain_text"])
    for message in slack.messages:
        assert "<" not in json.dumps(message) and "bold" not in texts(message, ["mrkdwn"])
        assert not any(mark in message["text"] for mark in ("@here", "*", "`", " _", "https://"))
    assert all(args["unfurl_links"] is args["unfurl_media"] is False for _, args in slack.calls)


@pytest.mark.parametrize(
    ("case", "channel"),
    [
        (owned_by("nobody", "finance", domains=["Operations"]), "C0FINANCE"),
        (owned_by("nobody", domains=["Operations"]), "C0OPS"),
        (owned_by(), CHANNEL),
    ],
)
def test_a_card_is_routed_by_owner_then_by_domain(site, slack, case, channel):
    site.configure('owner_channels = { finance = "#finance" }\ndomain_channels = { operations = "C0OPS" }')
    site.sync(case)
    assert slack.cards[0]["channel"] == site.store.get(ID).links["slack_channel"] == channel


def test_an_owner_is_looked_up_by_email(site, slack):
    slack.members["platform@example.com"] = "U0PLATFORM"
    site.sync(owned_by("platform@example.com", "gone@example.com"))
    [card] = slack.cards
    assert "<@U0PLATFORM>" in card["text"] and "Also owned by gone@example.com" in texts(card)


def test_repeats_and_nudges_go_in_the_thread_once(site, slack):
    site.configure('escalate_to = ["U0LEAD"]')
    site.sync(sample_case())
    site.store.put(sample_case(id="again"), Progress(joined=ID))
    for _ in range(2):
        site.sync()
        site.nudge("remind")
        site.nudge("escalate")
        site.sync(sample_case(id="later", recurrence_of=ID))
    first, second = slack.cards
    repeat, reminder, escalation, recurrence = (each["text"] for each in slack.thread(first))
    assert "Failed again" in repeat and "come back as case later" in recurrence
    assert "<@U0LEAD>" in escalation and "<@U0LEAD>" not in reminder
    assert f"recurrence of case {ID}" in texts(second)


def post_all(site):
    site.sync()
    site.store.put(sample_case(id="again"), Progress(joined=ID))
    site.sync()
    site.nudge("remind")
    site.nudge("escalate")


@pytest.mark.parametrize("fault", [429, 500, "late 500", "drop"])
def test_each_message_is_posted_once_whatever_a_call_meets(site, slack, fault):
    site.configure("", ROOTCASE_SLACK_CHANNEL="#ops")
    site.store.add(sample_case())
    slack.fail("chat.postMessage", *([fault, None] if fault in (429, 500) else [fault]) * 4)
    for method in ("conversations.list", "conversations.history", "conversations.replies"):
        slack.fail(method, fault)
    waits = []
    for number in range(30):
        try:
            post_all(site)
            break
        except TransientError as error:
            waits.append(error.retry_after)
            # Others keep talking, so that the card is not on the first page.
            slack.messages += [{"channel": "C0OPS", "ts": f"9999999999.{number}{n}"} for n in range(3)]
    [card] = [each for each in slack.cards if "blocks" in each]
    assert len(slack.thread(card)) == 3 and site.store.get(ID).links["slack_ts"] == card["ts"]
    assert len(waits) >= 7 and set(waits) == {1 if fault == 429 else None}


class Crash(BaseException):
    pass


def test_each_message_is_posted_once_with_a_crash_after_each_call(site, slack, monkeypatch):
    call, seen = WebClient.api_call, set()

    def crash_the_first_time(client, method, **arguments):
        answer = call(client, method, **arguments)
        if (key := (method, len(slack.messages), str(arguments))) not in seen:
            seen.add(key)
            raise Crash
        return answer

    monkeypatch.setattr(WebClient, "api_call", crash_the_first_time)
    site.store.add(sample_case())
    for _ in range(20):
        with suppress(Crash):
            post_all(site)
            break
    [card] = slack.cards
    assert len(slack.thread(card)) == 3 and dict(slack.calls).keys() >= {
        "chat.update",
        "conversations.replies",
    }


def test_a_card_that_was_found_again_is_brought_up_to_date(site, slack):
    slack.fail("chat.postMessage", "drop")
    with pytest.raises(TransientError):
        site.sync(sample_case())
    site.sync(sample_case(status="resolved"))
    [card] = slack.cards
    assert "Resolved" in texts(card)


def test_a_deleted_card_is_posted_again(site, slack):
    site.sync(sample_case())
    slack.messages.clear()
    slack.fail("chat.postMessage", "drop")
    with pytest.raises(TransientError):
        site.nudge("remind")
    site.nudge("remind")
    assert len(slack.messages) == 1
    site.sync(sample_case(status="resolved"))
    assert site.store.get(ID).links["slack_ts"] == slack.cards[1]["ts"]


@pytest.mark.parametrize(
    ("variable", "value", "fix"),
    [
        ("SLACK_BOT_TOKEN", "", "SLACK_BOT_TOKEN"),
        ("SLACK_BOT_TOKEN", "xoxb-wrong", "SLACK_BOT_TOKEN"),
        ("ROOTCASE_SLACK_CHANNEL", "C0TYPO", "/invite"),
    ],
)
def test_a_mistake_names_its_fix_and_can_be_corrected(site, slack, variable, value, fix):
    site.configure("", **{variable: value})
    with pytest.raises(UserError, match=fix):
        site.sync(sample_case())
    site.configure("")
    site.sync()
    assert len(slack.cards) == 1


def test_the_allow_list_takes_ids_only(site):
    with pytest.raises(UserError, match=r"slack\.allowed.*ids of members"):
        site.configure('allowed = ["@oncall"]')


def test_doctor_checks_tokens_and_channels_and_posts_nothing(tmp_path, slack, monkeypatch):
    def health(**env):
        for name, value in (slack.env | {"SLACK_APP_TOKEN": ""} | env).items():
            monkeypatch.setenv(name, value)
        return dict(examine(Setup(tmp_path, DbtOptions()), ["slack"]))["slack"]

    assert health().status == health(SLACK_SIGNING_SECRET="", SLACK_APP_TOKEN=APP_TOKEN).status == "ok"
    assert health(SLACK_SIGNING_SECRET="").status == "warning"
    assert "connections:write" in health(SLACK_APP_TOKEN="xapp-wrong").fix
    assert "/invite" in health(ROOTCASE_SLACK_CHANNEL="#typo").fix
    assert slack.messages == []


def test_the_manifest_has_the_scopes_that_the_calls_need():
    manifest = yaml.safe_load((Path(__file__).parents[2] / "deploy/slack-manifest.yml").read_text())
    for_private_channels_and_emails = {"groups:history", "groups:read", "users:read"}
    needed = {*filter(None, SCOPES.values()), *for_private_channels_and_emails}
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == needed
