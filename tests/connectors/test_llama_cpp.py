"""Failover to a real llama.cpp server. docs/contributing.md has the command."""

import os
from typing import Literal

import pytest
from pydantic import BaseModel

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.llm.providers import Message, NoProviderError, Providers
from rootcase.starter.doctor.examination import examine
from rootcase.starter.doctor.parts import Setup
from support.fake_anthropic import FakeAnthropic

URL = os.environ.get("LLAMA_CPP_URL")
pytestmark = pytest.mark.skipif(not URL, reason="LLAMA_CPP_URL names no llama.cpp server")
ENDPOINT = f"""
[[llm.endpoints]]
name = "local"
base_url = "{URL}"
model = "smollm2"
timeout_seconds = 240
"""


class Pick(BaseModel):
    asset: Literal["orders", "payments"]
    sure: bool


def test_llama_cpp_takes_over_a_conversation_and_keeps_to_the_schema(tmp_path):
    (tmp_path / "rootcase.toml").write_text("[llm]\nbreaker_failures = 1\nbreaker_seconds = 900" + ENDPOINT)
    transcript = [Message("user", "The table payments has duplicates. Which table is at fault?")]
    with FakeAnthropic(answer=lambda request: {"asset": "payments", "sure": False}) as claude:
        settings = load_settings(tmp_path, claude.env)

        def turn(max_tokens=80):
            providers = Providers(settings.llm, Store(settings.home))
            reply = providers.complete(
                "Be brief.", transcript, Pick.model_json_schema(), max_tokens=max_tokens
            )
            Pick.model_validate_json(reply.text)
            transcript.extend([Message("assistant", reply.text), Message("user", "Are you sure?")])
            return reply

        assert turn().provider == "anthropic"
        claude.statuses = [529] * 2
        second, third = turn(), turn()
        with pytest.raises(NoProviderError, match="cut off") as caught:
            turn(max_tokens=2)
    assert (second.provider, third.provider, len(claude.requests)) == ("local", "local", 3)
    assert "529" in second.failovers[0] and "Paused" in third.failovers[0]
    assert third.input_tokens > second.input_tokens > second.output_tokens > 0
    assert caught.value.cost.output_tokens == 2


def test_doctor_finds_its_model(tmp_path):
    (tmp_path / "rootcase.toml").write_text(ENDPOINT)
    assert dict(examine(Setup(tmp_path, DbtOptions()), ["llm"]))["llm"].status == "ok"
