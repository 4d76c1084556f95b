"""Any server that speaks OpenAI's Chat Completions API. Importing this module is slow."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import openai
from openai.types.chat import ChatCompletionMessageParam
from openai.types.chat.completion_create_params import ResponseFormat

from rootcase.connectors.llm import turn
from rootcase.connectors.llm.turn import Answer, Provider, Turn

CHARS_IN_A_TOKEN = 3
"""For a server that reports no usage. Low, so that a budget errs towards stopping early."""

_PROBLEMS = {"stop": None, "length": turn.CUT_OFF, "content_filter": turn.REFUSED}
_KEPT = ("type", "enum", "description", "$ref")


def ask(provider: Provider, asked: Turn) -> Answer:
    # llama.cpp turns the schema into a grammar and never shows it to the model.
    system = f"{asked.system}\n\nReply with one JSON object in this schema:\n{json.dumps(asked.schema)}"
    messages: list[ChatCompletionMessageParam] = [{"role": "system", "content": system}]
    for message in asked.messages:
        if message.role == "user":
            messages.append({"role": "user", "content": message.text})
        else:
            messages.append({"role": "assistant", "content": message.text})
    shape: ResponseFormat = {"type": "json_object"}
    if provider.json_mode == "schema":
        shape = {
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": True, "schema": strict(asked.schema)},
        }
    with _client(provider) as client:
        # OpenAI's reasoning models refuse the older name, and Mistral the newer.
        response = turn.if_taken(
            provider,
            "max_completion_tokens",
            lambda taken: client.chat.completions.create(
                model=provider.model,
                messages=messages,
                max_completion_tokens=asked.max_tokens if taken else openai.omit,
                max_tokens=openai.omit if taken else asked.max_tokens,
                response_format=shape,
            ),
        )
        choice, usage = response.choices[0], response.usage
        text = str(choice.message.content or "")
        if usage and usage.prompt_tokens:
            read = usage.prompt_tokens
            # Some servers count reasoning in the total alone.
            written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - read)
        else:
            read, written = len(json.dumps(messages)) // CHARS_IN_A_TOKEN, len(text) // CHARS_IN_A_TOKEN
        finish = "content_filter" if choice.message.refusal else str(choice.finish_reason)
        return Answer(
            text=text,
            input_tokens=max(0, int(read)),
            output_tokens=max(0, int(written)),
            id=str(response.id),
            model=str(response.model),
            finish_reason=finish,
            problem=_PROBLEMS.get(finish, turn.UNFINISHED),
        )


def lists_model(provider: Provider) -> bool:
    """Costs no tokens."""
    with _client(provider) as client:
        # Gemini lists each model under a prefix that a request may leave out.
        names = {model.id.removeprefix("models/") for model in client.models.list().data}
    return provider.model.removeprefix("models/") in names


def strict(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as strict mode takes it: closed objects with every field required, and no bounds."""
    kept = {key: schema[key] for key in (("$ref",) if "$ref" in schema else _KEPT) if key in schema}
    if "const" in schema:
        kept["enum"] = [schema["const"]]
    if variants := schema.get("anyOf") or schema.get("oneOf"):
        kept["anyOf"] = [strict(variant) for variant in variants]
    if "items" in schema:
        kept["items"] = strict(schema["items"])
    if "$defs" in schema:
        kept["$defs"] = {name: strict(each) for name, each in schema["$defs"].items()}
    if schema.get("type") == "object":
        fields = {name: strict(each) for name, each in schema.get("properties", {}).items()}
        kept |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return kept


class _Endpoint(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Without those from OPENAI_* variables, which can hold a key that was meant for OpenAI."""
        kind = "application/json"
        return {"Accept": kind, "Content-Type": kind, "User-Agent": self.user_agent}


@contextmanager
def _client(provider: Provider) -> Iterator[openai.OpenAI]:
    try:
        with _Endpoint(
            # Given no key, the SDK would send OPENAI_API_KEY to a server that it was not meant for.
            api_key=provider.key or "none",
            base_url=provider.base_url,
            timeout=provider.timeout_seconds,
            # A retry inside the SDK would escape the rate limit.
            max_retries=0,
        ) as client:
            yield client
    except openai.APITimeoutError as error:
        raise turn.timed_out(provider, error) from None
    except openai.APIConnectionError as error:
        raise turn.unreachable(provider, error) from None
    except openai.APIStatusError as error:
        raise turn.rejected(provider, error, error.status_code, error.response.headers) from None
    except Exception as error:  # A server can answer with anything, and none of it may stop the case.
        raise turn.garbled(provider, error) from None
