"""The `[llm]` settings: which models are asked, in what order, how often and at what price."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

from pydantic import Field, PrivateAttr, SecretStr, field_validator, model_validator
from pydantic_core import PydanticCustomError

from rootcase.config.section import DAY, Section, plain_url
from rootcase.errors import UserError

ANTHROPIC = "anthropic"
MAX_FALLBACKS = 4
Effort = Literal["low", "medium", "high"]
THINKING_TOKENS: dict[Effort, int] = {"low": 8_192, "medium": 16_384, "high": 32_768}
"""Claude's thinking counts against a reply's limit, which is therefore raised by this much."""


class Price(Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Endpoint(Section):
    """A server that speaks OpenAI's Chat Completions API."""

    name: str
    base_url: str
    model: str = Field(min_length=1)
    api_key_env: str | None = None
    """The variable that holds its key. None for a server that needs none."""
    json_mode: Literal["schema", "object"] = "schema"
    timeout_seconds: float | None = Field(default=None, gt=0, le=DAY)
    requests_per_minute: int | None = Field(default=None, gt=0, le=10_000)
    _api_key: SecretStr | None = PrivateAttr(default=None)

    @property
    def key(self) -> SecretStr | None:
        return self._api_key

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, given: object) -> object:
        if isinstance(given, dict) and "api_key" in given:
            raise PydanticCustomError(
                "secret", "`api_key` is a secret. Remove it, and name its variable in `api_key_env`"
            )
        return given

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not re.fullmatch(r"[\w.-]{1,40}", name) or name == ANTHROPIC:
            raise PydanticCustomError("name", "Input should be one word other than anthropic, such as groq")
        return name

    @field_validator("base_url")
    @classmethod
    def _is_base_url(cls, url: str) -> str:
        return plain_url(url).removesuffix("/chat/completions")

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        # Capitals only, so that a key pasted here is refused and never repeated in a message.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", name):
            raise PydanticCustomError("name", "Input should be a variable's name, such as GROQ_API_KEY")
        return name


class LlmSettings(Section):
    model: str = Field(default="claude-sonnet-5-6", min_length=1)
    api_key: SecretStr | None = None
    base_url: str | None = None
    effort: Effort = "low"
    """How long Claude thinks before it answers."""
    timeout_seconds: float = Field(default=60, gt=0, le=DAY)
    fallback_models: list[str] = Field(default=[], max_length=MAX_FALLBACKS)
    """Further Anthropic models."""
    endpoints: list[Endpoint] = Field(default=[], max_length=MAX_FALLBACKS)
    prices: dict[str, Price] = {}
    """By model. None is built in, since a price that has changed would be reported as a fact."""
    requests_per_minute: int = Field(default=60, gt=0, le=10_000)
    max_wait_seconds: float = Field(default=10, ge=0, le=60)
    """For the rate limit or a `Retry-After`, before the next provider is asked."""
    breaker_failures: int = Field(default=3, gt=0)
    """After this many in a row, a provider is paused."""
    breaker_seconds: float = Field(default=60, gt=0, le=DAY)

    @field_validator("endpoints")
    @classmethod
    def _have_their_own_names(cls, endpoints: list[Endpoint]) -> list[Endpoint]:
        if len({endpoint.name for endpoint in endpoints}) < len(endpoints):
            raise PydanticCustomError("name", "Each endpoint should have a name of its own")
        return endpoints

    @property
    def thinking_tokens(self) -> int:
        return THINKING_TOKENS[self.effort] if self.api_key else 0

    @property
    def key_variables(self) -> set[str]:
        return {endpoint.api_key_env for endpoint in self.endpoints if endpoint.api_key_env}

    def read_keys(self, env: Mapping[str, str], other_secrets: Collection[str]) -> None:
        """Give each endpoint its key. A line in a file must not send another service's secret away."""
        for endpoint in self.endpoints:
            name = endpoint.api_key_env or ""
            if name in other_secrets or name.startswith("DBT_ENV_SECRET_"):
                raise UserError(
                    f"The endpoint {endpoint.name} would be sent {name}, which is another service's secret.",
                    "Name a variable of its own in `api_key_env`.",
                )
            value = env.get(name, "").strip()
            endpoint._api_key = SecretStr(value) if value else None
