"""The investigator's loop fails over to a real llama.cpp server. docs/development.md has the command."""

import os

import pytest

from rootcase.worker import connect
from support.fake_anthropic import FakeAnthropic
from support.temporal import settings_for

URL = os.environ.get("LLAMA_CPP_URL")
pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not URL, reason="LLAMA_CPP_URL names no server")]
SETTINGS = f"""
[investigator]
max_steps = 2

[[llm.endpoints]]
name = "local"
base_url = "{URL}"
model = "smollm2"
timeout_seconds = 240
"""


async def test_llama_cpp_takes_the_next_step_when_claude_goes_down(healthy_shop, tmp_path, server):
    project = healthy_shop.copy(tmp_path / "shop")
    (project.root / "tests" / "too_few.sql").write_text(
        "select count(*) as n from {{ ref('orders') }} having count(*) < 1000000"
    )
    project.dbt("test", "--select", "too_few", expect=1)
    (project.root / "rootcase.toml").write_text(SETTINGS)

    def answer_once(request):
        claude.statuses = [529] * 10
        return {"tool": "schema", "asset": "raw.orders"}

    with FakeAnthropic(answer=answer_once) as claude:
        async with connect(settings_for(project, server.address, **claude.env)) as responder:
            [case] = await responder.investigate()

    first, second, *_ = case.steps
    assert (first.model, first.tool, bool(first.result)) == ("claude-sonnet-5-6", "schema", True)
    assert second.model == "smollm2", second.outcome
    assert second.tool and second.tokens > 0 and "529" in second.failovers[0]
    assert case.grade == "unexplained"
