"""The few calls that Rootcase makes to GitHub.

None merges, and none moves or deletes a branch: the only write to git creates a new `rootcase/` branch.
"""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl, quote, urlsplit

from githubkit import GitHub, Response
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed
from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError

from rootcase.config.settings import GitHubSettings
from rootcase.connectors.github import app
from rootcase.connectors.github.refusals import Refused, explain, limited
from rootcase.errors import TransientError, UserError

# The SDK's generated methods ask for the newest version, which older Enterprise Servers refuse.
API_VERSION = "2022-11-28"
PAGE_SIZE = 100
_OWN_BRANCH = re.compile(r"rootcase/[a-z0-9_-]+")
_T = TypeVar("_T")


class NoDrafts(Exception):
    """The repository's plan has no draft pull requests."""


class Account(BaseModel):
    login: str
    type: str = "User"


class Post(BaseModel):
    id: int = 0
    body: str | None = None
    user: Account | None = None


class Issue(Post):
    number: int
    html_url: str
    state: str
    pull_request: dict[str, Any] | None = None


class Pull(Issue):
    merged_at: str | None = None


class About(BaseModel):
    default_branch: str
    has_issues: bool = True
    archived: bool = False
    private: bool = True
    permissions: dict[str, bool] = {}


class _Object(BaseModel):
    sha: str


class _Ref(BaseModel):
    object: _Object


class _Commit(_Object):
    tree: _Object


class _File(_Object):
    type: str = "file"
    path: str = ""
    encoding: str = ""
    content: str = ""


class _Contents(RootModel[_File | list[Any]]):
    """A folder is a list."""


class _Installation(BaseModel):
    id: int


class _Grant(BaseModel):
    token: str


@contextmanager
def connect(settings: GitHubSettings) -> Iterator["Repository"]:
    """An app gets a new token for each connection, since one lasts an hour."""
    if settings.app_id or settings.app_key:
        with _connect(settings, app.signature(settings)) as asking:
            token = asking.installation_token()
    else:
        token = settings.token.get_secret_value() if settings.token else ""
    if not token:
        raise UserError(
            f"There is no token for the GitHub repository {settings.repo}.",
            "Set GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY.",
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise UserError("GITHUB_TOKEN holds a space or a character that no token has.", "Paste it again.")
    with _connect(settings, token) as repository:
        yield repository


@contextmanager
def _connect(settings: GitHubSettings, token: str) -> Iterator["Repository"]:
    # A retry must look before it writes, so it belongs to the outbox. A redirect turns a POST into a GET.
    sdk = GitHub(
        base_url=settings.api_url,
        user_agent="rootcase",
        timeout=settings.timeout_seconds,
        auto_retry=False,
        http_cache=False,
        follow_redirects=False,
    )
    with sdk:
        yield Repository(sdk, settings.repo or "", token)


class Repository:
    def __init__(self, sdk: GitHub[Any], name: str, token: str) -> None:
        self.name = name
        self._sdk = sdk
        self._token = token
        self._root = f"/repos/{name}"

    def installation_token(self) -> str:
        """For this repository alone. Only an app may ask."""
        try:
            installed = self._call(_Installation, "GET", f"{self._root}/installation")
            path = f"/app/installations/{installed.id}/access_tokens"
            return self._call(_Grant, "POST", path, body={"repositories": [self.name.split("/")[1]]}).token
        except Refused as error:
            raise app.refused(error, self.name) from None

    @cached_property
    def about(self) -> About:
        return self._call(About, "GET", self._root)

    @cached_property
    def login(self) -> str | None:
        """None for an app's token, such as a workflow's, which may not ask who it is."""
        try:
            return self._call(Account, "GET", "/user").login
        except Refused as error:
            if error.status != 403:
                raise
            return None

    def wrote(self, post: Post) -> bool:
        if post.user is None:
            return False
        return post.user.login == self.login if self.login else post.user.type == "Bot"

    def own_issues(self) -> Iterator[Issue]:
        """Open and closed, newest first. Search would be shorter, but it lags behind writes."""
        query = {"state": "all"} | ({"creator": self.login} if self.login else {})
        found = self._pages(list[Issue], "/issues", query)
        return (issue for issue in found if issue.pull_request is None and self.wrote(issue))

    def issue(self, number: int) -> Issue | None:
        """None once it was deleted or transferred."""
        return self._find(Issue, f"/issues/{number}")

    def open_issue(self, title: str, body: str) -> Issue:
        return self._post(Issue, "/issues", {"title": title, "body": body})

    def set_state(self, number: int, reason: Literal["completed", "not_planned", "reopened"]) -> Issue:
        change = {"state": "open" if reason == "reopened" else "closed", "state_reason": reason}
        return self._call(Issue, "PATCH", f"{self._root}/issues/{number}", body=change)

    def own_comments(self, number: int) -> Iterator[Post]:
        return filter(self.wrote, self._pages(list[Post], f"/issues/{number}/comments", {}))

    def comment(self, number: int, body: str) -> None:
        self._post(Post, f"/issues/{number}/comments", {"body": body})

    def edit_comment(self, comment: Post, body: str) -> None:
        self._call(Post, "PATCH", f"{self._root}/issues/comments/{comment.id}", body={"body": body})

    def head(self, branch: str) -> str | None:
        ref = self._find(_Ref, f"/git/ref/heads/{quote(branch)}")
        return ref.object.sha if ref else None

    def read(self, path: str, commit: str) -> bytes | None:
        """None unless a plain file is there."""
        found = self._find(_Contents, f"/contents/{quote(path)}", {"ref": commit})
        file = found.root if found else None
        # A symbolic link answers with its target.
        if not isinstance(file, _File) or (file.type, file.path) != ("file", path):
            return None
        if file.encoding != "base64":  # Over 1 MB.
            file = self._call(_File, "GET", f"{self._root}/git/blobs/{file.sha}")
        return base64.b64decode(file.content)

    def create_branch(self, branch: str, parent: str, files: Mapping[str, str], message: str) -> None:
        """The branch appears with its one commit, or not at all."""
        _require_own(branch)
        base = self._call(_Commit, "GET", f"{self._root}/git/commits/{parent}").tree.sha
        entries = [
            {"path": path, "mode": "100644", "type": "blob", "content": text} for path, text in files.items()
        ]
        tree = self._post(_Object, "/git/trees", {"base_tree": base, "tree": entries}).sha
        commit = self._post(_Object, "/git/commits", {"message": message, "tree": tree, "parents": [parent]})
        self._post(_Ref, "/git/refs", {"ref": f"refs/heads/{branch}", "sha": commit.sha})

    def pull_from(self, branch: str) -> Pull | None:
        """The latest, open or closed."""
        query = {"state": "all", "head": f"{self.name.split('/')[0]}:{branch}"}
        return next(self._pages(list[Pull], "/pulls", query), None)

    def open_draft(self, branch: str, base: str, title: str, body: str) -> Pull:
        _require_own(branch)
        draft = {"head": branch, "base": base, "title": title, "body": body, "draft": True}
        try:
            return self._post(Pull, "/pulls", draft)
        except Refused as error:
            if error.status == 422 and "draft" in error.said.lower():
                raise NoDrafts from None
            raise

    def _post(self, shape: type[_T], path: str, body: object) -> _T:
        return self._call(shape, "POST", self._root + path, body=body)

    def _find(self, shape: type[_T], path: str, query: Mapping[str, str] | None = None) -> _T | None:
        try:
            return self._call(shape, "GET", self._root + path, query)
        except Refused as error:
            # 409 is an empty repository.
            if error.status in (301, 404, 409, 410):
                return None
            raise

    def _pages(self, shape: type[list[_T]], path: str, query: Mapping[str, str]) -> Iterator[_T]:
        query = {**query, "per_page": str(PAGE_SIZE)}
        while True:
            response = self._send("GET", self._root + path, query, None)
            yield from _parse(shape, response)
            if not (following := response.raw_response.links.get("next")):
                return
            # Only the link's query is used, so that the token goes to no other host.
            query = dict(parse_qsl(urlsplit(following["url"]).query))

    def _call(
        self,
        shape: type[_T],
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: object = None,
    ) -> _T:
        return _parse(shape, self._send(method, path, query, body))

    def _send(self, method: str, path: str, query: Mapping[str, str] | None, body: object) -> Response[Any]:
        headers = {"X-GitHub-Api-Version": API_VERSION, "Authorization": f"Bearer {self._token}"}
        try:
            response = self._sdk.request(method, path, params=query, json=body, headers=headers)
        except RateLimitExceeded as error:
            raise limited(max(error.retry_after.total_seconds(), 1)) from None
        except RequestFailed as error:
            raise explain(error.response, self.name, self._token) from None
        except RequestError:
            raise TransientError("GitHub did not answer.") from None
        if response.status_code >= 300:
            raise explain(response, self.name, self._token)
        return response


def _require_own(branch: str) -> None:
    if not _OWN_BRANCH.fullmatch(branch):
        raise ValueError(f"{branch!r} is not one of Rootcase's branches")


def _parse(shape: type[_T], response: Response[Any]) -> _T:
    try:
        return TypeAdapter(shape).validate_json(response.content)
    except ValidationError:
        raise UserError(
            "The answer from GITHUB_API_URL is not that of GitHub's API.",
            "On GitHub Enterprise Server, it ends in /api/v3.",
        ) from None
