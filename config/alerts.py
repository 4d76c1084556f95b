"""The `[alerts]` settings: the webhook, PagerDuty and Teams, and which case goes to which address."""

import base64
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import Field, PrivateAttr, SecretStr, field_validator
from pydantic_core import PydanticCustomError

from rootcase.cases.models.alarm import Severity
from rootcase.config.section import Section, plain_url
from rootcase.errors import UserError

Channel = Literal["webhook", "pagerduty", "teams"]
CHANNELS: dict[str, Channel] = {
    "ROOTCASE_ALERT_URL": "webhook",
    "ROOTCASE_PAGERDUTY_KEY": "pagerduty",
    "ROOTCASE_TEAMS_URL": "teams",
}
"""By the variable that holds the default address. A further address has that name with a suffix."""
LOCAL_CONSOLE = "http://127.0.0.1:8000"

_VARIABLE = re.compile(rf"({'|'.join(CHANNELS)})(?:_([A-Z0-9_]{{1,40}}))?")
_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?([/?][!-~]*)?", re.ASCII)


class Target(NamedTuple):
    """One address on one channel."""

    channel: Channel
    variable: str
    address: SecretStr | None
    """A URL, or PagerDuty's key. None if a route names a variable that is not set."""

    def reveal(self) -> str:
        if self.address is None:
            raise UserError(
                f"{self.variable} is not set, and a route in rootcase.toml names it.",
                "Set it, or remove the route.",
            )
        return self.address.get_secret_value()


class Route(Section):
    to: str
    owners: list[str] = []
    min_severity: Severity = "low"

    @field_validator("to")
    @classmethod
    def _is_a_channels_variable(cls, name: str) -> str:
        # No other name, so that a line in a file cannot send another service's secret away.
        if not _VARIABLE.fullmatch(name):
            raise PydanticCustomError(
                "name",
                f"Input should be the name of a variable: one of {', '.join(CHANNELS)},"
                " with or without a suffix such as _FINANCE",
            )
        return name

    @property
    def channel(self) -> Channel:
        return next(channel for name, channel in CHANNELS.items() if self.to.startswith(name))

    @property
    def destination(self) -> str:
        """Such as `teams` or `teams-finance`. Each is delivered to by itself."""
        suffix = _VARIABLE.sub(r"\2", self.to).lower()
        return f"{self.channel}-{suffix}" if suffix else self.channel


class AlertSettings(Section):
    url: SecretStr | None = None
    """Gets each event as JSON. Unset, the webhook is off."""
    secret: SecretStr | None = None
    """Signs the webhook's requests: `whsec_` and a key in base64."""
    pagerduty_key: SecretStr | None = None
    """The key of an Events API v2 integration. Unset, PagerDuty is off."""
    pagerduty_url: str = "https://events.pagerduty.com"
    """In the EU, `https://events.eu.pagerduty.com`."""
    teams_url: SecretStr | None = None
    """Of a Teams workflow that takes webhook requests. Unset, Teams is off."""
    console_url: str = LOCAL_CONSOLE
    """Where people reach `rootcase serve`, for an alert's link to its case."""
    timeout_seconds: float = Field(default=10, gt=0, le=60)
    routes: list[Route] = []
    """Each has `to`, and may have `owners` and `min_severity`. On each channel, the first that fits wins."""
    _targets: dict[str, Target] = PrivateAttr(default_factory=dict)

    @field_validator("pagerduty_url", "console_url")
    @classmethod
    def _is_plain_url(cls, url: str) -> str:
        return plain_url(url).removesuffix("/v2/enqueue")

    @field_validator("secret")
    @classmethod
    def _is_a_signing_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        in_base64 = r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?"
        if secret and not re.fullmatch(in_base64, secret.get_secret_value()):
            raise PydanticCustomError(
                "secret", "Input should be whsec_ and then the output of `openssl rand -base64 32`"
            )
        return secret

    @property
    def signing_key(self) -> bytes | None:
        if self.secret is None:
            return None
        return base64.b64decode(self.secret.get_secret_value().removeprefix("whsec_"))

    @property
    def all_routes(self) -> list[Route]:
        """A default address that no route names takes whatever its channel's routes leave."""
        named = {route.to for route in self.routes}
        rest = [Route(to=name) for name, address in self._defaults().items() if address and name not in named]
        return [*self.routes, *rest]

    @property
    def targets(self) -> dict[str, Target]:
        """By destination."""
        return self._targets

    @property
    def variables(self) -> set[str]:
        return {route.to for route in self.routes}

    def read_targets(self, env: Mapping[str, str]) -> None:
        for route in self.all_routes:
            given = env.get(route.to, "").strip()
            if given and route.channel == "pagerduty" and not re.fullmatch(r"[A-Za-z0-9]{32}", given):
                raise UserError(
                    f"{route.to} is not valid.",
                    "Give the 32 characters of an Events API v2 integration's key, not a REST API key.",
                )
            if given and route.channel != "pagerduty" and not _is_url(given):
                raise UserError(
                    f"{route.to} is not valid.",
                    "Give an http:// or https:// URL with no spaces and no user name. A token may be in it.",
                )
            address = SecretStr(given) if given else None
            self._targets[route.destination] = Target(route.channel, route.to, address)

    def _defaults(self) -> dict[str, SecretStr | None]:
        return dict(zip(CHANNELS, (self.url, self.pagerduty_key, self.teams_url), strict=True))


def _is_url(text: str) -> bool:
    found = _URL.fullmatch(text)
    return found is not None and int(found[2] or 0) < 2**16
