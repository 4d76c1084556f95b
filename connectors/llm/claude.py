"""Anthropic's Messages API. Importing this module takes seconds."""

from collections.abc import Iterator
from contextlib import contextmanager

import anthropic
from anthropic.types import MessageParam, OutputConfigParam

from rootcase.config.llm import THINKING_TOKENS
from rootcase.connectors.llm import turn
from rootcase.connectors.llm.turn import Answer, CallFailed, Message, Provider, Turn

_PROBLEMS = {
    "end_turn": None,
    "refusal": turn.REFUSED,
    "max_tokens": turn.CUT_OFF,
    "model_context_window_exceeded": turn.CUT_OFF,
}


def _message(message: Message) -> MessageParam:
    if message.role == "user":
        return {"role": "user", "content": message.text}
    return {"role": "assistant", "content": message.text}


def ask(provider: Provider, asked: Turn) -> Answer:
    schema = anthropic.transform_schema(asked.schema)
    plain: OutputConfigParam = {"format": {"type": "json_schema", "schema": schema}}
    with _client(provider) as client:
        # `messages.parse` would raise on a refused or cut-off reply before its reason can be read.
        response = turn.if_taken(
            provider,
            "effort",
            lambda taken: client.messages.create(
                model=provider.model,
                max_tokens=asked.max_tokens + THINKING_TOKENS[provider.effort],
                system=asked.system,
                messages=[_message(each) for each in asked.messages],
                output_config={**plain, "effort": provider.effort} if taken else plain,
            ),
        )
        return Answer(
            text="".join(block.text for block in response.content if block.type == "text"),
            input_tokens=max(0, int(response.usage.input_tokens)),
            output_tokens=max(0, int(response.usage.output_tokens)),
            id=str(response.id),
            model=str(response.model),
            finish_reason=str(response.stop_reason),
            problem=_PROBLEMS.get(str(response.stop_reason), turn.UNFINISHED),
        )


def lists_model(provider: Provider) -> bool:
    """Costs no tokens."""
    try:
        with _client(provider) as client:
            client.models.retrieve(provider.model)
    except CallFailed as failure:
        if failure.status == 404:
            return False
        raise
    return True


@contextmanager
def _client(provider: Provider) -> Iterator[anthropic.Anthropic]:
    try:
        with anthropic.Anthropic(
            api_key=provider.key,
            base_url=provider.base_url,
            timeout=provider.timeout_seconds,
            # A retry inside the SDK would escape the rate limit.
            max_retries=0,
            # The SDK's own spans can be set to carry prompts.
            open_telemetry=False,
        ) as client:
            yield client
    except anthropic.APITimeoutError as error:
        raise turn.timed_out(provider, error) from None
    except anthropic.APIConnectionError as error:
        raise turn.unreachable(provider, error) from None
    except anthropic.APIStatusError as error:
        raise turn.rejected(provider, error, error.status_code, error.response.headers) from None
    except Exception as error:  # A gateway can answer with anything, and none of it may stop the case.
        raise turn.garbled(provider, error) from None
