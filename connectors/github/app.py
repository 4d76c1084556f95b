"""How a GitHub App proves who it is."""

import time

import jwt

from rootcase.config.settings import GitHubSettings
from rootcase.connectors.github.refusals import Refused
from rootcase.errors import UserError


def signature(settings: GitHubSettings) -> str:
    if not (settings.app_id and settings.app_key):
        raise UserError(
            "The GitHub App is half set up.", "Set both GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY."
        )
    # GitHub allows ten minutes, and advises dating it one back for clocks that differ.
    since = int(time.time()) - 60
    # A one-line secret, such as in a .env file, spells its line breaks out.
    key = settings.app_key.get_secret_value().replace("\\n", "\n")
    try:
        return jwt.encode({"iss": settings.app_id, "iat": since, "exp": since + 600}, key, algorithm="RS256")
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
        raise UserError(
            "GITHUB_APP_PRIVATE_KEY is not an RSA private key.",
            "Set it to the contents of the app's .pem file.",
        ) from None


def refused(error: Refused, repository: str) -> UserError:
    if error.status == 401:
        fix = "Check that GITHUB_APP_PRIVATE_KEY belongs to GITHUB_APP_ID, and that the clock is right."
        return UserError(f"GitHub rejected the app: {error.said}.", fix)
    if error.status == 404:
        return UserError(f"The app is not installed on {repository}.", "Install it there, or check the name.")
    return error
