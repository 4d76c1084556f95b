"""One POST of JSON. Its URL may be a secret, so errors name the variable, and quote nothing of an answer.

It uses urllib, since urllib3 writes each request's path and query to the log.
"""

import json
from collections.abc import Mapping
from http.client import HTTPException
from ssl import SSLCertVerificationError
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from rootcase.config.alerts import Target
from rootcase.errors import TransientError, UserError

_NAMES = {"webhook": "The webhook", "pagerduty": "PagerDuty", "teams": "Teams"}


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow with a GET, and a login page's 200 would pass for a delivery."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def encode(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def post(
    target: Target, url: str, body: bytes, seconds: float, fix: str, headers: Mapping[str, str] | None = None
) -> None:
    """`fix` is what to do about a refusal."""
    who = f"{_NAMES[target.channel]} ({target.variable})"
    sent = {"Content-Type": "application/json", "User-Agent": "rootcase", **(headers or {})}
    try:
        build_opener(_NoRedirects).open(Request(url, body, sent), timeout=seconds).close()
    except HTTPError as answer:
        answer.close()
        if answer.code in (408, 429) or answer.code >= 500:
            wait = answer.headers.get("Retry-After", "").strip()
            after = float(wait) if wait.isdecimal() else None
            raise TransientError(f"{who} answered {answer.code}.", after) from None
        advice = "Give the URL that it redirects to." if answer.code < 400 else fix
        raise UserError(f"{who} refused the alert with {answer.code}.", advice) from None
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(getattr(error, "reason", None), SSLCertVerificationError):
            raise UserError(
                f"{who} has a certificate that is not trusted.", "Name its authority in SSL_CERT_FILE."
            ) from None
        raise TransientError(f"{who} does not answer.") from None
