"""One structured call to the Messages API. Importing this module takes seconds."""

import anthropic
from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode
from pydantic import ValidationError

from rootcase.cases.case import Cost
from rootcase.cases.settings import LlmSettings
from rootcase.connectors.llm.brief import SYSTEM, Brief, Reply, message

MAX_TOKENS = 4096
RETRIES = 1

_STOPPED = {
    "refusal": "The model refused.",
    "max_tokens": "The model's reply was cut off.",
    "model_context_window_exceeded": "The model's reply was cut off.",
}


def ask(brief: Brief, settings: LlmSettings, api_key: str) -> tuple[Reply | str, Cost]:
    """The model's reply, or why there is none. The reason never quotes the API or the model."""
    attributes: dict[str, str | int] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": settings.model,
        "gen_ai.request.max_tokens": MAX_TOKENS,
        "gen_ai.output.type": "json",
    }
    with trace.get_tracer(__name__).start_as_current_span(
        f"chat {settings.model}", kind=SpanKind.CLIENT, attributes=attributes, record_exception=False
    ) as span:
        try:
            response = _create(brief, settings, api_key)
            cost = Cost(
                llm_calls=1,
                input_tokens=response.usage.input_tokens,
                output_tokens=response.usage.output_tokens,
            )
            text = "".join(block.text for block in response.content if block.type == "text")
        except Exception as error:  # A gateway can answer with anything, and none of it may stop the case.
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(StatusCode.ERROR)
            return _explain(error, settings), Cost(llm_calls=1)
        span.set_attributes(
            {
                "gen_ai.response.id": response.id,
                "gen_ai.response.model": response.model,
                "gen_ai.response.finish_reasons": [str(response.stop_reason)],
                "gen_ai.usage.input_tokens": cost.input_tokens,
                "gen_ai.usage.output_tokens": cost.output_tokens,
            }
        )
    if response.stop_reason != "end_turn":
        return _STOPPED.get(str(response.stop_reason), "The model did not finish its reply."), cost
    try:
        return Reply.model_validate_json(text), cost
    except ValidationError:
        return "The model's reply did not match the schema.", cost


def _create(brief: Brief, settings: LlmSettings, api_key: str) -> anthropic.types.Message:
    with anthropic.Anthropic(
        api_key=api_key,
        base_url=settings.base_url,
        timeout=settings.timeout_seconds,
        max_retries=RETRIES,
        # The SDK's own spans can be set to carry prompts.
        open_telemetry=False,
    ) as client:
        # `messages.parse` would raise on a refused or cut-off reply before its reason can be read.
        return client.messages.create(
            model=settings.model,
            max_tokens=MAX_TOKENS,
            system=SYSTEM,
            messages=[{"role": "user", "content": message(brief)}],
            output_config={"format": {"type": "json_schema", "schema": anthropic.transform_schema(Reply)}},
        )


def _explain(error: Exception, settings: LlmSettings) -> str:
    match error:
        case anthropic.APITimeoutError():
            return f"The model did not answer within {settings.timeout_seconds:g} s."
        case anthropic.APIConnectionError():
            return "The Anthropic API could not be reached."
        case anthropic.AuthenticationError():
            return "The Anthropic API rejected ANTHROPIC_API_KEY."
        case anthropic.NotFoundError():
            return f"The Anthropic API does not know the model {settings.model}."
        case anthropic.APIStatusError():
            return f"The Anthropic API answered with status {error.status_code}."
    return f"The call to the Anthropic API failed ({type(error).__name__})."
