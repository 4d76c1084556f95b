import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel, Field

from rootcase.activities.step import charge
from rootcase.cases.models.case import Cost, DbtOptions
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.llm.diagnose import diagnose
from rootcase.connectors.llm.providers import Message, NoProviderError, Providers, configured
from rootcase.connectors.llm.traffic import Traffic
from rootcase.connectors.llm.turn import listed_providers
from rootcase.errors import UserError
from rootcase.starter.doctor.examination import examine
from rootcase.starter.doctor.parts import Setup
from support.fake_anthropic import FakeAnthropic, case_in, honest, lying
from support.fake_openai import KEY, KEY_VARIABLE, MODEL, FakeOpenAI
from support.sample_case import sample_case

QUESTION = [Message("user", "Which asset?")]
ENDPOINT = '[[llm.endpoints]]\nname = "a"\nbase_url = "http://127.0.0.1/v1"\nmodel = "m"\n'


class Detail(BaseModel):
    kind: Literal["only"] = "only"


class Shape(BaseModel):
    """Has each thing that strict mode refuses: a bound, a default, a constant and a described reference."""

    answer: str = Field(max_length=4000)
    more: list[Detail] | None = None
    detail: Detail = Field(default=Detail(), description="More.")


class World:
    """Claude, then one endpoint, on a clock that moves only when it is slept on."""

    def __init__(self, root, claude, spare):
        self.root, self.claude, self.spare = root, claude, spare
        self.env = claude.env | spare.env
        self.now = 1_000_000.0
        self.configure()

    def configure(self, llm="", endpoint=""):
        (self.root / "rootcase.toml").write_text(f"[llm]\n{llm}\n{self.spare.toml()}{endpoint}")

    @property
    def settings(self):
        return load_settings(self.root, self.env).llm

    @property
    def store(self):
        return Store(self.root / ".rootcase")

    def sleep(self, seconds):
        self.now += seconds

    def ask(self, messages=QUESTION):
        """As a new command would: nothing but the store is left from the last call."""
        providers = Providers(self.settings, self.store, lambda: self.now, self.sleep)
        return providers.complete("Be brief.", messages, Shape.model_json_schema(), max_tokens=50)

    def refused(self):
        with pytest.raises(NoProviderError) as caught:
            self.ask()
        return caught.value

    def doctor(self, monkeypatch):
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        return dict(examine(Setup(self.root, DbtOptions()), ["llm"]))["llm"]


@pytest.fixture
def world(tmp_path):
    with FakeAnthropic(answer=lambda request: {"answer": "from Claude"}) as claude, FakeOpenAI() as spare:
        yield World(tmp_path, claude, spare)


def test_anthropics_models_are_asked_in_order_before_any_endpoint(world):
    world.configure('fallback_models = ["claude-haiku-5-5"]')
    assert (world.ask().model, world.spare.requests) == ("claude-sonnet-5-6", [])
    world.claude.statuses = [529] * 2
    assert (world.ask().model, world.spare.requests) == ("claude-haiku-5-5", [])
    world.claude.statuses = [529] * 4
    reply = world.ask()
    assert (reply.provider, reply.llm_calls) == ("spare", 3)
    assert reply.failovers == [
        f"anthropic/{model}: The Anthropic API answered with status 529."
        for model in ("claude-sonnet-5-6", "claude-haiku-5-5")
    ]


@pytest.mark.parametrize("mode", ["schema", "object"])
def test_the_next_provider_gets_the_whole_transcript(world, mode):
    world.configure(endpoint=f'json_mode = "{mode}"')
    transcript = [*QUESTION, Message("assistant", world.ask().text), Message("user", "And its column?")]
    world.claude.statuses = [500] * 2
    assert json.loads(world.ask(transcript).text) == {"answer": "from the endpoint"}
    (request,) = world.spare.requests
    assert request["messages"][1:] == world.claude.requests[-1]["messages"]
    assert [message["content"] for message in request["messages"][1:]] == [each.text for each in transcript]
    assert request["response_format"]["type"] == f"json_{mode}"


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ({"finish_reason": "length"}, "cut off"),
        ({"refusal": "No."}, "refused"),
        ({"answer": lambda request: "Sure!"}, "schema"),
        ({"answer": lambda request: "[" * 100_000}, "schema"),
        ({"raw_body": "<html>"}, "failed"),
        ({"raw_body": '{"choices": []}'}, "failed"),
        ({"statuses": [503, 503]}, "status 503"),
        ({"hang": True}, "within 0.2 s"),
        ({"key": "another"}, f"rejected {KEY_VARIABLE}"),
    ],
)
def test_each_failure_of_an_endpoint_is_named_without_quoting_it(world, trouble, reason):
    world.env = world.spare.env
    world.configure(endpoint="timeout_seconds = 0.2" if "hang" in trouble else "")
    vars(world.spare).update(trouble)
    (said,) = world.refused().reasons
    assert reason in said and world.env[KEY_VARIABLE] not in said


def test_the_breaker_opens_tries_once_after_a_pause_and_closes(world):
    world.configure("breaker_failures = 2")
    world.claude.statuses = [529] * 5
    world.ask(), world.ask()
    paused = world.ask()
    assert (len(world.claude.requests), paused.llm_calls) == (4, 1)
    assert "Paused for another 60 s" in paused.failovers[0] and "529" in paused.failovers[0]
    world.now += 61
    world.ask(), world.ask()
    assert len(world.claude.requests) == 5
    world.now += 61
    assert [world.ask().provider, world.ask().provider] == ["anthropic"] * 2


def test_only_outages_in_a_row_open_the_breaker(world):
    world.configure("breaker_failures = 2")
    for statuses in ([401], [], [401], [400], [400], [400], []):
        world.claude.statuses = list(statuses)
        assert world.ask().provider == ("spare" if statuses else "anthropic")


def test_a_corrected_key_ends_the_pause(world):
    world.configure("breaker_failures = 1")
    world.env["ANTHROPIC_API_KEY"] = "mistyped"
    world.ask()
    assert "Paused" in world.ask().failovers[0]
    world.env |= world.claude.env
    assert world.ask().provider == "anthropic"


def test_a_long_retry_after_is_obeyed_without_waiting_for_it(world):
    world.env = world.spare.env
    world.spare.statuses, world.spare.retry_after = [429], "120"
    world.refused()
    assert "another 120 s" in str(world.refused())
    assert len(world.spare.requests) == 1
    world.now += 121
    assert world.ask().provider == "spare"


def test_the_rate_limit_passes_over_a_long_wait_and_sits_out_a_short_one(world):
    world.configure("requests_per_minute = 2")
    start = world.now
    assert [world.ask().provider for _ in range(3)] == ["anthropic", "anthropic", "spare"]
    world.now += 55
    assert (world.ask().provider, world.now) == ("anthropic", start + 60)


def test_workers_share_one_limit_and_one_trial_after_a_pause(world):
    world.configure("requests_per_minute = 5\nbreaker_failures = 1")
    settings, (provider, _) = world.settings, listed_providers(world.settings)

    def admitted():
        workers = [Traffic(settings, world.store, lambda: world.now) for _ in range(8)]
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda traffic: traffic.admit(provider), workers)).count(0)

    assert admitted() == 5
    Traffic(settings, world.store, lambda: world.now).failed(provider, "Down.", None)
    world.now += 61
    assert admitted() == 1


@pytest.mark.parametrize("setting", ["", 'effort = "high"', 'model = "claude-haiku-4-5"'])
def test_thinking_leaves_room_for_the_answer(world, setting):
    world.configure(setting)
    assert json.loads(world.ask().text) == {"answer": "from Claude"}


def test_a_spend_limit_is_an_outage(world):
    world.claude.out_of_money = True
    replies = [world.ask() for _ in range(5)]
    assert {reply.provider for reply in replies} == {"spare"} and "spend limit" in replies[0].failovers[0]
    assert len(world.claude.requests) == world.settings.breaker_failures


@pytest.mark.parametrize(
    ("unknown", "known", "requests"),
    [("max_completion_tokens", "max_tokens", 3), ("max_tokens", "max_completion_tokens", 2)],
)
def test_the_limit_is_sent_under_the_name_that_the_endpoint_takes(world, unknown, known, requests):
    world.env, world.spare.unknown_field = world.spare.env, unknown
    assert [world.ask().failovers for _ in range(2)] == [[], []]
    assert (len(world.spare.requests), world.spare.requests[-1][known]) == (requests, 50)


def test_cost_covers_replies_that_were_passed_over_and_invents_no_price(world):
    world.claude.stop_reason = "max_tokens"
    unpriced = world.ask()
    assert (unpriced.usd, unpriced.unpriced_calls) == (0, 2)
    assert unpriced.input_tokens > 1000 and unpriced.output_tokens > 100
    world.configure(f'prices."{MODEL}" = {{ input = 0.1, output = 2 }}')
    case = sample_case(cost=Cost())
    charge(case, world.ask().cost)
    assert (case.cost.usd, case.cost.unpriced_calls) == (0.0003, 1)
    world.spare.finish_reason = "length"
    assert world.refused().cost.usd == pytest.approx(0.0003)


def test_tokens_are_counted_when_a_server_reports_them_oddly(world):
    world.env = world.spare.env
    world.spare.usage["total_tokens"] = 1500
    assert world.ask().output_tokens == 500
    world.spare.usage = None
    reply = world.ask()
    assert reply.input_tokens > reply.output_tokens > 0


def test_an_endpoint_is_sent_no_key_but_its_own(world, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "meant-for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: meant-for-openai\nAuthorization: meant-for-openai")
    world.env = {}
    assert not configured(world.settings)
    assert world.refused().reasons == [f"spare/{MODEL}: {KEY_VARIABLE} is not set."]
    world.spare.key = None
    world.configure()
    assert configured(world.settings) and world.ask().provider == "spare"
    world.spare.key = KEY
    world.env = world.spare.env
    world.configure()
    assert world.ask().provider == "spare"
    assert "meant-for-openai" not in str(world.spare.headers)


def test_each_request_is_a_span_with_no_content(world, monkeypatch):
    spans, tracer = InMemorySpanExporter(), TracerProvider()
    tracer.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: tracer)
    world.claude.statuses = [401]
    world.ask()
    failed, answered = spans.get_finished_spans()
    assert failed.attributes["error.type"] == "AuthenticationError"
    assert (answered.name, answered.attributes["gen_ai.usage.input_tokens"]) == (f"chat {MODEL}", 1000)
    assert "Which asset" not in answered.to_json() and "from the endpoint" not in answered.to_json()


def test_a_diagnosis_falls_to_the_next_model_and_then_to_the_template(world):
    world.claude.answer = lambda request: lying(case_in(request))
    world.spare.answer = lambda request: honest(case_in({"messages": request["messages"][1:]}))
    diagnosis, cost = diagnose(sample_case(), world.settings, store=world.store)
    assert (diagnosis.author, cost.llm_calls) == (MODEL, 2)
    assert "discarded" in diagnosis.fallback_reason
    world.spare.statuses = [500] * 2
    diagnosis, _ = diagnose(sample_case(), world.settings, store=world.store)
    assert diagnosis.author == "template"
    assert "discarded" in diagnosis.fallback_reason and "status 500" in diagnosis.fallback_reason


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENDPOINT + 'api_key = "hunter2"', "is a secret.*api_key_env"),
        (ENDPOINT + 'api_key_env = "gsk_hunter2"', "a variable's name"),
        (ENDPOINT + 'api_key_env = "GITHUB_TOKEN"', "another service's secret"),
        (ENDPOINT + 'modle = "m"', "is not a setting.*name, base_url, model"),
        (ENDPOINT.replace("//", "//me:hunter2@"), "no password"),
        (ENDPOINT * 2, "name of its own"),
        ("[llm.prices]\nm = { input = -1, output = 1 }", "llm.prices.m.input"),
    ],
)
def test_a_bad_setting_is_refused_and_no_secret_is_repeated(tmp_path, text, message):
    (tmp_path / "rootcase.toml").write_text(text)
    with pytest.raises(UserError, match=message) as caught:
        load_settings(tmp_path, {})
    assert "hunter2" not in str(caught.value)


def test_doctor_checks_each_provider_and_spends_nothing(world, monkeypatch):
    well = world.doctor(monkeypatch)
    assert well.status == "ok"
    assert f"spare/{MODEL} is available" in well.detail and "gives no price" in well.detail
    world.env[KEY_VARIABLE] = "a-wrong-key"
    one_down = world.doctor(monkeypatch)
    assert (one_down.status, one_down.fix) == ("warning", f"Set {KEY_VARIABLE} to a valid one.")
    world.env["ANTHROPIC_API_KEY"] = "a-wrong-key"
    both_down = world.doctor(monkeypatch)
    assert (both_down.status, "a-wrong-key" in repr(both_down)) == ("failed", False)
    assert world.claude.requests == world.spare.requests == []


def test_doctor_shows_a_pause(world, monkeypatch):
    world.configure("breaker_failures = 1\nbreaker_seconds = 3600")
    world.claude.statuses = [529] * 2
    diagnose(sample_case(), world.settings, store=world.store)
    found = world.doctor(monkeypatch)
    assert (found.status, "Paused for another" in found.detail) == ("warning", True)
