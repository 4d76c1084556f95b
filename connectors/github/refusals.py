"""What GitHub's refusals mean: an outage to wait out, or a mistake and its fix."""

from typing import Any

from githubkit import Response

from rootcase.errors import TransientError, UserError

SECONDARY_LIMIT_SECONDS = 60.0
_EXPIRED = (
    "Set GITHUB_TOKEN to one that is valid and has not expired."
    " An app's token lasts an hour: set GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY in its place."
)
_ACCESS = (
    "Give GITHUB_TOKEN, or the app, write access to its issues, contents and pull requests."
    " With issues alone, set `github.pull_requests = false`."
)


class Refused(UserError):
    def __init__(self, status: int, said: str, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.status = status
        self.said = said


def explain(response: Response[Any], name: str, token: str) -> Exception:
    status = response.status_code
    said = " ".join(_message(response).replace(token, "$GITHUB_TOKEN").split())[:300]
    if status == 429 or (status == 403 and "rate limit" in said.lower()):
        return limited(SECONDARY_LIMIT_SECONDS)
    if status >= 500 or status == 408:
        wait = response.headers.get("retry-after", "")
        seconds = float(wait) if wait.isdecimal() else None
        return TransientError(f"GitHub answered with status {status}.", seconds)
    if status == 422 and "already exists" in said:
        return TransientError("GitHub took in an earlier attempt late.")
    problem, fix = {
        401: ("GitHub rejected the token.", _EXPIRED),
        403: (f"GitHub refused access to {name}: {said}.", _ACCESS),
        404: (
            f"GitHub has no repository {name}, or the token may not use it.",
            f"Check ROOTCASE_GITHUB_REPO and GITHUB_API_URL. {_ACCESS}",
        ),
        410: (f"Issues are turned off in {name}.", "Turn them on in the repository's settings."),
    }.get(status, (f"GitHub refused a request with status {status}: {said}.", ""))
    if status < 400:
        problem = f"GitHub says that {name} has moved."
        fix = "Set ROOTCASE_GITHUB_REPO to its new name, and check GITHUB_API_URL."
    return Refused(status, said, problem, fix)


def limited(seconds: float) -> TransientError:
    return TransientError("GitHub's rate limit was reached.", seconds)


def _message(response: Response[Any]) -> str:
    try:
        error = response.json()
        details = [
            each.get("message", "") if isinstance(each, dict) else each for each in error.get("errors", [])
        ]
        return " ".join([error["message"], *details]).rstrip(". ")
    except (ValueError, KeyError, TypeError, AttributeError):
        return "no reason was given"
