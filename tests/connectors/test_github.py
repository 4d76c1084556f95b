"""Issues and pull requests, through the real SDK and a fake of GitHub's REST API."""

import hashlib
import random
import re
import ssl
import time

import pytest
from markdown_it import MarkdownIt

from rootcase.cases.models.case import DbtOptions, Verdict
from rootcase.cases.models.finding import CodeChange, Replay
from rootcase.cases.models.remedy import FileEdit, Patch, Remedy
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.github import markdown, notify
from rootcase.connectors.github.client import connect
from rootcase.connectors.github.markers import marker
from rootcase.connectors.guard.gate import outbound
from rootcase.errors import TransientError, UserError
from rootcase.starter.doctor.examination import examine
from rootcase.starter.doctor.parts import Setup
from support.fake_github import TOKEN, FakeGitHub, Refusal
from support.sample_case import CHECK, sample_case, sample_cause

MODEL = "models/stg payments.sql"
OLD = b"select *\nfrom {{ source('raw', 'payments') }}\n"
NEW = "select distinct *\nfrom {{ source('raw', 'payments') }}\n"
STRANGER = {"login": "passer-by", "type": "User"}
AWKWARD = "@acme/all fixes #1 GH-2 <img src=x> **b** [a](https://a.test) ` ``` :tada: $x$\n\n# h\n<!-- &lt;"


def remedy(old=OLD, new=NEW, **changes):
    edit = FileEdit(path=MODEL, digest=hashlib.sha256(old).hexdigest(), text=new)
    return Remedy(
        id="patch_model",
        kind="patch_model",
        cause=sample_cause().key,
        title="Deduplicate stg_payments",
        patch=Patch(diff="-select *\n+select distinct *\n", files=[edit]),
        replays=[Replay(check=CHECK, before=1340, after=0, passes=True)],
    ).model_copy(update=changes)


class Team:
    """A project with a store of its own, pointed at the fake."""

    def __init__(self, root, hub, **env):
        self.settings = load_settings(root, hub.env | env)
        self.store = Store(self.settings.home)

    def file(self, case_id="first", **changes):
        self.store.add(sample_case(**{"id": case_id, "remedies": [remedy()], **changes}))
        return self

    def change(self, case_id="first", **changes):
        with self.store.edit(case_id) as (case, _):
            for name, value in changes.items():
                setattr(case, name, value)
        return self

    def sync(self, case_id="first"):
        notify.sync(self.settings, self.store, outbound(self.store.get(case_id), "github"))
        return self.store.get(case_id)


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch):
    """The fake speaks plain HTTP, and loading the roots takes longer than a whole delivery."""
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)


@pytest.fixture
def hub():
    with FakeGitHub({MODEL: OLD, "dbt_project.yml": b"name: shop"}) as fake:
        yield fake


@pytest.fixture
def team(tmp_path, hub):
    return Team(tmp_path, hub)


def test_a_cause_gets_an_issue_and_a_draft_with_its_first_tested_patch(team, hub):
    main = hub.branches["main"]
    untested = remedy(new="select 1", id="add_test", replays=[])
    team.file(remedies=[untested, remedy(contains_only=True), remedy(new="select 2", id="other")]).sync()
    case = team.sync()
    (issue,), (pull,) = hub.issues, hub.pulls
    assert issue["title"] == "Duplicates in raw.payments.payment_id"
    assert "12 extra copies" in issue["body"] and "`weekly_report`" in issue["body"]
    assert pull["draft"] and pull["base"]["ref"] == "main" and pull["head"]["ref"].startswith("rootcase/")
    for part in ("1,340 failing rows before, passes after", "for #1", "is a workaround"):
        assert part in pull["body"]
    assert hub.files(pull["head"]["ref"]) == hub.files("main") | {MODEL: NEW.encode()}
    assert hub.branches["main"] == main and not hub.comments
    assert list(case.links.values()) == [issue["html_url"], pull["html_url"]]
    assert [action.detail for action in case.audit] == list(case.links.values())


def test_each_cause_has_its_own_issue_and_an_unexplained_case_has_none(team, hub):
    team.file("unexplained", causes=[], remedies=[]).sync("unexplained")
    assert not hub.requests
    team.file(causes=[sample_cause(kind="nulls"), sample_cause()]).sync()
    assert len(hub.issues) == 2
    assert [pull["body"].count("for #2") for pull in hub.pulls] == [1]


def live_through(team, deliver):
    deliver(team.file(), "first")
    deliver(team.change(status="resolved"), "first")
    deliver(team.file("second"), "second")


@pytest.mark.parametrize(
    ("when", "fault"),
    [("lost", None), ("lost", Refusal(502, "Bad Gateway")), ("faults", Refusal(429, "", {"retry-after": 3}))],
)
def test_a_failure_at_any_call_repeats_nothing(team, hub, tmp_path, when, fault):
    live_through(team, Team.sync)
    failures = []

    def deliver(team, case_id):
        try:
            team.sync(case_id)
        except TransientError:
            failures.append(case_id)
            team.sync(case_id)

    # A hang-up is tried at every call, and an error at every write.
    calls = [call for call, (method, *_) in enumerate(hub.requests, 1) if fault is None or method != "GET"]
    for call in calls:
        with FakeGitHub({MODEL: OLD}) as shaky:
            getattr(shaky, when)[call] = fault
            live_through(Team(tmp_path / str(call), shaky), deliver)
        assert len(failures) == calls.index(call) + 1
        assert [issue["state"] for issue in shaky.issues] == ["open"]
        assert (len(shaky.pulls), len(shaky.branches)) == (1, 2)
        closing, recurrence = (comment["body"] for comment in shaky.comments)
        assert "`first` is resolved" in closing and "is back, as case `second`" in recurrence


@pytest.mark.parametrize(
    ("refusal", "wait"),
    [
        (Refusal(403, "You have exceeded a secondary rate limit", {"retry-after": 17}), 17),
        (Refusal(403, "You have exceeded a secondary rate limit"), 60),
        (Refusal(429, "Too many requests"), 60),
        (Refusal(503, "Unavailable", {"retry-after": 5}), 5),
        (Refusal(500, "Oops"), None),
    ],
)
def test_the_wait_is_passed_on_and_the_sdk_does_not_retry(team, hub, refusal, wait):
    hub.faults[1] = refusal
    with pytest.raises(TransientError) as raised:
        team.file().sync()
    assert (raised.value.retry_after, len(hub.requests)) == (wait, 1)


def test_a_spent_quota_waits_for_its_reset(team, hub):
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 900}
    hub.faults[1] = Refusal(403, "API rate limit exceeded", headers)
    with pytest.raises(TransientError) as raised:
        team.file().sync()
    assert 600 < raised.value.retry_after <= 900


@pytest.mark.parametrize("account", [{}, {"login": "github-actions[bot]", "type": "Bot"}])
def test_only_our_own_marker_is_found_again_on_any_page(team, hub, tmp_path, account):
    hub.user |= account
    team.file(remedies=[]).sync()
    copied = hub.issues[0]["body"]
    for _ in range(120):
        hub.add("Something else", None)
        hub.comments.append({"issue": 1, "user": hub.user, "body": "Any news?"})
    hub.add("A copy", copied, STRANGER)
    hub.add("A quotation", f"> {copied}")
    hub.add("A pull request", copied, pull_request={})
    hub.comments.append(
        {"issue": 1, "user": STRANGER, "body": str(marker(sample_cause().key, "second", "x"))}
    )
    elsewhere = Team(tmp_path / "new home", hub).file("second", remedies=[])
    elsewhere.sync("second")
    elsewhere.sync("second")
    assert len(hub.items) == 124
    assert [(each["issue"], "is back" in each["body"]) for each in hub.comments[121:]] == [(1, True)]


def test_a_changed_case_is_one_comment_and_a_dismissal_closes(team, hub):
    team.file().sync()
    team.change(status="acknowledged").sync()
    team.change(causes=[sample_cause(rows=40)]).sync()
    team.sync()
    team.change(status="dismissed", verdict=Verdict(decision="dismiss", by="ops", reason="Known")).sync()
    changed, dismissed = (comment["body"] for comment in hub.comments)
    assert "40 rows" in changed and "dismissed by `ops`" in dismissed and "Known" in dismissed
    assert (hub.issues[0]["state"], hub.issues[0]["state_reason"]) == ("closed", "not_planned")


def test_what_a_person_does_to_the_issue_stands(team, hub):
    team.file().sync()
    hub.issues[0].update(state="closed", body="Rewritten")
    team.sync()
    assert hub.issues[0]["state"] == "closed" and not hub.comments
    team.change(status="resolved").sync()
    hub.issues[0]["state"] = "open"
    team.sync()
    assert [issue["state"] for issue in hub.issues] == ["open"]


def test_a_late_resolution_does_not_close_the_issue_of_a_recurrence(team, hub):
    team.file().sync()
    team.change(status="resolved").file("second").sync("second")
    team.sync()
    assert hub.issues[0]["state"] == "open"


def test_a_deleted_issue_is_replaced(team, hub):
    team.file(remedies=[]).sync()
    hub.items.clear()
    team.sync()
    assert len(hub.issues) == 1


@pytest.mark.parametrize(
    ("earlier", "new", "pulls"),
    [
        ({"state": "closed"}, NEW, 1),
        ({"state": "closed"}, "select 2", 2),
        ({"state": "closed", "merged_at": "2026-03-14T09:00:00Z"}, NEW, 2),
        ({"state": "open"}, "select 2", 1),
    ],
)
def test_a_recurrence_respects_the_earlier_pull_request(team, hub, earlier, new, pulls):
    team.file().sync()
    hub.pulls[0].update(earlier)
    team.change(links={}).sync()
    team.change(status="resolved").file("second", remedies=[remedy(new=new)]).sync("second")
    assert (len(hub.pulls), hub.pulls[0]["state"]) == (pulls, earlier["state"])
    assert ("still open, as #2" in hub.comments[-1]["body"]) == (earlier["state"] == "open")


def test_the_project_may_be_a_subfolder_checked_out_with_crlf(hub, tmp_path):
    (tmp_path / ".git").mkdir()
    padding = b"-- more than the contents endpoint inlines\n" * 25_000
    hub.push("main", {f"data/dbt/{MODEL}": OLD + padding})
    patch = remedy((OLD + padding).replace(b"\n", b"\r\n"), NEW.replace("\n", "\r\n"))
    Team(tmp_path / "data" / "dbt", hub).file(remedies=[patch]).sync()
    assert hub.files(hub.pulls[0]["head"]["ref"]) == {f"data/dbt/{MODEL}": NEW.encode()}


@pytest.mark.parametrize(
    ("files", "drafts", "new", "reason"),
    [
        ({MODEL: OLD + b"where true"}, True, NEW, "not the text that the patch was made from"),
        ({}, True, NEW, "github.project_path"),
        ({MODEL: OLD}, False, NEW, "has no drafts"),
        ({MODEL: OLD}, True, NEW + "where email <> 'canary@example.com'", "personal data"),
    ],
)
def test_the_issue_says_why_there_is_no_pull_request(team, hub, files, drafts, new, reason):
    hub.push("main", files)
    hub.drafts = drafts
    team.file(remedies=[remedy(new=new)]).sync()
    case = team.sync()
    (comment,) = hub.comments
    assert reason in comment["body"] and not hub.pulls and "canary" not in str(hub.requests)
    assert len(hub.branches) == (1 if drafts else 2)
    assert [action.outcome for action in case.audit] == ["done", "refused"]


def test_a_branch_that_holds_other_work_is_left_alone(team, hub):
    hub.drafts = False
    team.file().sync()
    (branch,) = set(hub.branches) - {"main"}
    hub.push(branch, {MODEL: b"select 'theirs'"})
    hub.drafts = True
    team.sync()
    assert hub.pulls[0]["head"]["ref"] == f"{branch}-2" and hub.files(branch)[MODEL] == b"select 'theirs'"


@pytest.mark.parametrize("branch", ["main", "rootcase", "rootcase/../main", "refs/heads/rootcase/x"])
def test_the_client_writes_to_no_other_branch(team, hub, branch):
    with connect(team.settings.github) as repository, pytest.raises(ValueError, match="not one of"):
        repository.create_branch(branch, hub.branches["main"], {MODEL: NEW}, "Patch")
    assert not hub.requests


def live_text(body):
    """What GitHub would look for mentions and references in. Fails on any markup that is not ours."""
    tokens = [each for block in MarkdownIt().parse(body) for each in (block, *(block.children or ()))]
    assert not {"html_block", "html_inline", "link_open", "image", "em_open"} & {each.type for each in tokens}
    return " ".join(each.content for each in tokens if each.type == "text")


def test_values_arrive_as_plain_text(team, hub):
    change = CodeChange(path=AWKWARD, diff=f"```\n{AWKWARD}", compared_with="baseline")
    cause = sample_cause(summary=AWKWARD, where=AWKWARD, column=AWKWARD, history=AWKWARD, change=change)
    team.file(causes=[cause], remedies=[remedy(cause=cause.key, title=AWKWARD)]).sync()
    team.change(status="dismissed", verdict=Verdict(decision="dismiss", by=AWKWARD, reason=AWKWARD)).sync()
    assert len(hub.items + hub.comments) == 3
    for post in hub.items + hub.comments:
        assert "@acme/all" in post["body"]
        live = live_text(post["body"].split("\n", 1)[1]).replace("patch for #1", "")
        assert not re.search(r"[@#<$]|GH-|:tada:|https:", live + post.get("title", ""))
    assert not re.search(r"fixes\W+#1", hub.pulls[0]["body"])


def test_no_mix_of_marks_escapes_or_is_lost():
    pieces = [*"`*_\\<>[]()!#@&|~.,; \n\t", "``", "word", "12", "<b>", "&amp;"]
    chance = random.Random(5)
    for _ in range(1000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 12)))
        written = f"Value: {markdown.prose(text)}"
        assert not re.search(r"[@#<*`]", live_text(written))
        shown = "".join(each.content for each in MarkdownIt().parse(written)[1].children)
        assert shown.split() == ["Value:", *text.split()]


def test_a_long_body_is_cut_between_blocks(team, hub):
    rule = sample_cause().invariants[0].model_copy(update={"statement": "@🔥 a " * 300})
    change = CodeChange(path="a.sql", diff="+@🔥\n" * 9000, compared_with="baseline")
    long = [remedy(title="@🔥 a " * 300, replays=[])] * 30
    team.file(causes=[sample_cause(invariants=[rule] * 30, change=change)], remedies=long).sync()
    body = hub.issues[0]["body"]
    assert body.endswith(markdown.CUT) and len(body.encode()) < 65_536
    assert "@" not in live_text(body.split("\n", 1)[1])


@pytest.mark.parametrize(
    ("env", "fault", "message"),
    [
        ({"GITHUB_TOKEN": ""}, None, "Set GITHUB_TOKEN"),
        ({"GITHUB_TOKEN": f"{TOKEN}-expired"}, None, "rejected the token"),
        ({"GITHUB_TOKEN": f"{TOKEN}\n{TOKEN}"}, None, "Paste it again"),
        ({"ROOTCASE_GITHUB_REPO": "acme/typo"}, None, "no repository acme/typo"),
        ({}, Refusal(403, f"{TOKEN} is not allowed"), "write access"),
        ({}, Refusal(410, "Issues are disabled"), "turned off"),
        ({}, Refusal(301, "Moved Permanently", {"location": "/api/v3/repositories/1"}), "has moved"),
    ],
)
def test_a_wrong_set_up_is_explained_without_the_token(hub, tmp_path, env, fault, message):
    hub.faults = {2: fault} if fault else {}
    with pytest.raises(UserError, match=message) as raised:
        Team(tmp_path, hub, **env).file().sync()
    assert TOKEN not in str(raised.value) and raised.value.__cause__ is None


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\\n"])
def test_an_app_still_writes_after_its_token_has_expired(hub, tmp_path, line_break):
    env = {name: value.replace("\n", line_break) for name, value in hub.make_app().items()}
    team = Team(tmp_path, hub, **env).file()
    team.sync()
    hub.seconds += 21 * 24 * 3600
    team.change(status="resolved")
    team.sync()
    assert [issue["state"] for issue in hub.issues] == ["closed"]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"GITHUB_APP_ID": ""}, "half set up"),
        ({"GITHUB_APP_ID": "1"}, "rejected the app"),
        ({"GITHUB_APP_PRIVATE_KEY": "keys/app.pem"}, "contents of the app's .pem file"),
        ({}, "not installed on acme/analytics"),
    ],
)
def test_a_wrong_app_is_explained(hub, tmp_path, env, message):
    hub.installed = False
    with pytest.raises(UserError, match=message):
        Team(tmp_path, hub, **hub.make_app() | env).file().sync()


def test_a_repository_must_be_named_as_owner_and_name(tmp_path):
    with pytest.raises(UserError, match=r"ROOTCASE_GITHUB_REPO is not valid.*owner/name"):
        load_settings(tmp_path, {"ROOTCASE_GITHUB_REPO": "analytics"})


def test_doctor_checks_the_repository_without_writing(hub, tmp_path, monkeypatch):
    def health():
        return dict(examine(Setup(tmp_path, DbtOptions()), ["github"]))["github"]

    (tmp_path / "dbt_project.yml").write_text("name: shop")
    assert health().status == "off"
    for name, value in hub.env.items():
        monkeypatch.setenv(name, value)
    assert health().status == "ok"
    hub.push("main", {})
    assert "github.project_path" in health().fix
    hub.can_push = False
    assert "may not push" in health().detail
    hub.has_issues = False
    assert health().status == "failed"
    assert {method for method, *_ in hub.requests} == {"GET"}
