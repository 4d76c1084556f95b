"""One turn of a model, in terms that every provider shares."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from rootcase.config.llm import ANTHROPIC, Effort, LlmSettings, Price

ANTHROPIC_KEY = "ANTHROPIC_API_KEY"
REFUSED = "The model refused."
CUT_OFF = "The model's reply was cut off."
UNFINISHED = "The model did not finish its reply."
_ABOUT_THE_REQUEST = (400, 413, 422)
_OUT_OF_MONEY = re.compile(r"usage limit|spend(ing)? (limit|cap)|credit balance|insufficient_quota", re.I)
_T = TypeVar("_T")
_refused: set[tuple[str | None, str, str]] = set()


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Turn:
    system: str
    messages: list[Message]
    schema: dict[str, Any]
    max_tokens: int
    """For the reply, without thinking."""


@dataclass(frozen=True)
class Provider:
    """One model at one address."""

    name: str
    model: str
    base_url: str | None
    key: str = field(repr=False)
    key_variable: str | None
    timeout_seconds: float
    requests_per_minute: int
    price: Price | None
    json_mode: Literal["schema", "object"] = "schema"
    effort: Effort = "low"

    @property
    def label(self) -> str:
        return f"{self.name}/{self.model}"

    @property
    def title(self) -> str:
        return "The Anthropic API" if self.name == ANTHROPIC else f"The endpoint {self.name}"

    @property
    def lacks_key(self) -> bool:
        return bool(self.key_variable and not self.key)


@dataclass(frozen=True)
class Answer:
    text: str
    input_tokens: int
    output_tokens: int
    id: str
    model: str
    finish_reason: str
    problem: str | None
    """Why the text is not a whole reply."""


class CallFailed(Exception):
    """A call that gave no answer. Its words never quote the server, which can echo a prompt or a key."""

    def __init__(
        self,
        reason: str,
        error: Exception,
        *,
        status: int | None = None,
        passing: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(reason)
        self.error_type = type(error).__name__
        self.status = status
        self.passing = passing
        """Whether the same call may work in a moment."""
        self.retry_after = retry_after

    @property
    def is_outage(self) -> bool:
        """False when this one request was at fault, such as by being too long."""
        return self.status not in _ABOUT_THE_REQUEST


def listed_providers(settings: LlmSettings) -> list[Provider]:
    """In the order in which they are asked."""
    key = settings.api_key.get_secret_value() if settings.api_key else ""
    models = dict.fromkeys(filter(None, [settings.model, *settings.fallback_models])) if key else {}
    return [
        Provider(
            name=ANTHROPIC,
            model=model,
            base_url=settings.base_url,
            key=key,
            key_variable=ANTHROPIC_KEY,
            timeout_seconds=settings.timeout_seconds,
            requests_per_minute=settings.requests_per_minute,
            price=settings.prices.get(model),
            effort=settings.effort,
        )
        for model in models
    ] + [
        Provider(
            name=endpoint.name,
            model=endpoint.model,
            base_url=endpoint.base_url,
            key=endpoint.key.get_secret_value() if endpoint.key else "",
            key_variable=endpoint.api_key_env,
            timeout_seconds=endpoint.timeout_seconds or settings.timeout_seconds,
            requests_per_minute=endpoint.requests_per_minute or settings.requests_per_minute,
            price=settings.prices.get(endpoint.model),
            json_mode=endpoint.json_mode,
        )
        for endpoint in settings.endpoints
    ]


def timed_out(provider: Provider, error: Exception) -> CallFailed:
    return CallFailed(f"The model did not answer within {provider.timeout_seconds:g} s.", error)


def unreachable(provider: Provider, error: Exception) -> CallFailed:
    return CallFailed(f"{provider.title} could not be reached.", error, passing=True)


def garbled(provider: Provider, error: Exception) -> CallFailed:
    return CallFailed(f"The call to t{provider.title[1:]} failed ({type(error).__name__}).", error)


def if_taken(provider: Provider, parameter: str, send: Callable[[bool], _T]) -> _T:
    """`send(True)` uses a parameter. A model that refuses it by name gets `send(False)` from then on."""
    key = provider.base_url, provider.model, parameter
    if key not in _refused:
        try:
            return send(True)
        except Exception as error:
            if getattr(error, "status_code", None) not in (400, 422) or parameter not in _said(error):
                raise
    answer = send(False)
    _refused.add(key)
    return answer


def rejected(provider: Provider, error: Exception, status: int, headers: Mapping[str, str]) -> CallFailed:
    # Only its words tell this from a bad request or a rate limit.
    if status in (400, 429) and _OUT_OF_MONEY.search(_said(error)):
        return CallFailed(
            f"{provider.title} has reached its spend limit or has no credit.", error, status=402
        )
    said = {
        401: f"rejected {provider.key_variable}" if provider.key_variable else "asks for a key",
        404: f"does not know the model {provider.model}",
    }.get(status, f"answered with status {status}")
    return CallFailed(
        f"{provider.title} {said}.",
        error,
        status=status,
        passing=status in (408, 409, 429) or status >= 500,
        retry_after=_retry_after(headers),
    )


def _said(error: Exception) -> str:
    """Both SDKs keep the server's words in `body`."""
    return str(getattr(error, "body", ""))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, in_a_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / in_a_second
        except ValueError:
            continue
        if seconds >= 0:
            return seconds
    return None
