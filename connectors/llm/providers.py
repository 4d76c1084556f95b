"""Asks the configured models in order until one gives a usable reply.

A turn is one JSON reply to a plain-text transcript. No provider holds any state, so another can take
over between any two turns.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode

from rootcase.cases.models.case import Cost
from rootcase.cases.store import Store
from rootcase.config.llm import ANTHROPIC, LlmSettings
from rootcase.connectors.llm.traffic import Traffic
from rootcase.connectors.llm.turn import Answer, CallFailed, Message, Provider, Turn, listed_providers

__all__ = ["Message", "NoProviderError", "Providers", "Reply", "configured"]

RETRY_SECONDS = 0.5
NOT_THE_SCHEMA = "The model's reply did not match the schema."


@dataclass(frozen=True)
class Reply:
    """The tokens and dollars include replies that were paid for and passed over."""

    text: str
    provider: str
    model: str
    input_tokens: int
    output_tokens: int
    usd: float
    """For the models that have a price in the settings. Any other adds nothing."""
    failovers: list[str]
    """Why each earlier provider was passed over."""
    llm_calls: int = 1
    unpriced_calls: int = 0

    @property
    def cost(self) -> Cost:
        return Cost(
            llm_calls=self.llm_calls,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            usd=self.usd,
            unpriced_calls=self.unpriced_calls,
        )


class NoProviderError(Exception):
    """No provider gave a usable reply. The reasons never quote a server or a model."""

    def __init__(self, reasons: list[str], cost: Cost | None = None) -> None:
        super().__init__(" ".join(reasons))
        self.reasons = reasons
        self.cost = cost or Cost()
        """What the attempts spent."""


class Api(Protocol):
    def ask(self, provider: Provider, asked: Turn) -> Answer: ...

    def lists_model(self, provider: Provider) -> bool: ...


def api_of(provider: Provider) -> Api:
    """Each SDK takes seconds to import, so it waits until its provider is reached."""
    if provider.name == ANTHROPIC:
        from rootcase.connectors.llm import claude

        return claude
    from rootcase.connectors.llm import compatible

    return compatible


def configured(settings: LlmSettings) -> bool:
    """Whether there is a model to ask."""
    return any(not provider.lacks_key for provider in listed_providers(settings))


def _not_an_object(text: str) -> str | None:
    try:
        return None if isinstance(json.loads(text), dict) else NOT_THE_SCHEMA
    except (ValueError, RecursionError):
        return NOT_THE_SCHEMA


class Providers:
    """With no store there is nowhere to count, and so no breaker or rate limit."""

    def __init__(
        self,
        settings: LlmSettings,
        store: Store | None,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._settings = settings
        self._traffic = Traffic(settings, store, clock) if store else None
        self._sleep = sleep

    def complete(
        self,
        system: str,
        messages: list[Message],
        schema: dict[str, Any],
        *,
        max_tokens: int,
        objection: Callable[[str], str | None] = _not_an_object,
    ) -> Reply:
        """The first whole reply to which there is no `objection`. The caller still validates its fields."""
        turn = Turn(system, messages, schema, max_tokens)
        providers = listed_providers(self._settings)
        spent, reasons = Cost(), list[str]()
        for provider in providers:
            answer = self._ask(provider, turn, spent)
            if isinstance(answer, str):
                problem = answer
            elif not (problem := answer.problem or objection(answer.text) or ""):
                return Reply(
                    text=answer.text,
                    provider=provider.name,
                    model=provider.model,
                    input_tokens=spent.input_tokens,
                    output_tokens=spent.output_tokens,
                    usd=spent.usd,
                    failovers=reasons,
                    llm_calls=spent.llm_calls,
                    unpriced_calls=spent.unpriced_calls,
                )
            reasons.append(f"{provider.label}: {problem}")
        raise NoProviderError(reasons or ["No model is configured."], spent)

    def _ask(self, provider: Provider, turn: Turn, spent: Cost) -> Answer | str:
        """The provider's answer, or why there is none. Adds what it cost to `spent`."""
        if provider.lacks_key:
            return f"{provider.key_variable} is not set."
        if refusal := self._admit(provider):
            return refusal
        spent.llm_calls += 1
        outcome = _call(provider, turn)
        if isinstance(outcome, CallFailed) and outcome.passing:
            wait = RETRY_SECONDS if outcome.retry_after is None else outcome.retry_after
            if wait <= self._settings.max_wait_seconds:
                self._sleep(wait)
                outcome = outcome if self._admit(provider) else _call(provider, turn)
        if self._traffic:
            if isinstance(outcome, CallFailed) and outcome.is_outage:
                self._traffic.failed(provider, str(outcome), outcome.retry_after)
            else:
                self._traffic.answered(provider)
        if isinstance(outcome, CallFailed):
            return str(outcome)
        spent.input_tokens += outcome.input_tokens
        spent.output_tokens += outcome.output_tokens
        if price := provider.price:
            spent.usd += (outcome.input_tokens * price.input + outcome.output_tokens * price.output) / 1e6
        else:
            spent.unpriced_calls += 1
        return outcome

    def _admit(self, provider: Provider) -> str | None:
        place = self._traffic.admit(provider) if self._traffic else 0.0
        if isinstance(place, str):
            return place
        if place:
            self._sleep(place)
        return None


def _call(provider: Provider, turn: Turn) -> Answer | CallFailed:
    """One request, as one span that holds no prompt or reply."""
    api = api_of(provider)
    attributes: dict[str, str | int] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider.name,
        "gen_ai.request.model": provider.model,
        "gen_ai.request.max_tokens": turn.max_tokens,
        "gen_ai.output.type": "json",
    }
    with trace.get_tracer(__name__).start_as_current_span(
        f"chat {provider.model}", kind=SpanKind.CLIENT, attributes=attributes, record_exception=False
    ) as span:
        try:
            answer = api.ask(provider, turn)
        except CallFailed as failure:
            span.set_attribute("error.type", failure.error_type)
            span.set_status(StatusCode.ERROR)
            return failure
        span.set_attributes(
            {
                "gen_ai.response.id": answer.id,
                "gen_ai.response.model": answer.model,
                "gen_ai.response.finish_reasons": [answer.finish_reason],
                "gen_ai.usage.input_tokens": answer.input_tokens,
                "gen_ai.usage.output_tokens": answer.output_tokens,
            }
        )
        return answer
