"""A loopback GitHub REST API with one repository, which rejects what the real one documents as invalid."""

import base64
import hashlib
import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

APP_ID = "4242"
TOKEN = "token-for-the-github-fake"
REPO = "acme/analytics"
LOGIN = "data-oncall"
VERSIONS = {None, "2022-11-28", "2026-03-10"}
MAX_BODY, MAX_TITLE, MAX_INLINE_FILE = 65_536, 256, 1024 * 1024
_BAD_REF = re.compile(r"\.\.|@\{|//|[\x00-\x20~^:?*\[\\\x7f]|/\.|\.lock(/|$)|[./]$")


class Refusal(Exception):
    def __init__(self, status, message, headers=None, errors=None):
        self.reply = status, {"message": message, **({"errors": errors} if errors else {})}, headers or {}


def _invalid(message):
    return Refusal(422, "Validation Failed", errors=[{"code": "custom", "message": message}])


def _fields(body, required, optional=()):
    if missing := set(required) - set(body):
        raise Refusal(422, f"Invalid request. {sorted(missing)} wasn't supplied.")
    if unknown := set(body) - {*required, *optional}:
        raise Refusal(422, f"Invalid request. {sorted(unknown)} is not a permitted key.")
    if len(body.get("body", "")) > MAX_BODY:
        raise _invalid("body is too long (maximum is 65536 characters)")
    if not 0 < len(body.get("title", "-").strip()) <= MAX_TITLE:
        raise _invalid("title is blank or too long (maximum is 256 characters)")


def _found(value):
    if value is None:
        raise Refusal(404, "Not Found")
    return value


class FakeGitHub:
    """`with FakeGitHub(files) as hub`: `files` maps paths to the bytes on `main`. `hub.env` points at it.

    `faults` maps a request's number, from 1, to a Refusal that is answered in its place. `lost` does the
    same for a request that takes effect first, where None hangs up. `requests` has all that was sent.
    """

    def __init__(self, files=None):
        self.user = {"login": LOGIN, "type": "User"}
        self.drafts = self.has_issues = self.can_push = True
        self.items, self.comments, self.requests = [], [], []
        self.objects, self.branches, self.faults, self.lost = {}, {}, {}, {}
        self.push("main", files or {})
        self.seconds, self.tokens, self.app_key, self.installed = 0, {TOKEN: math.inf}, None, True
        self.lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/api/v3"
        self.env = {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": self.url, "ROOTCASE_GITHUB_REPO": REPO}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def issues(self):
        return [item for item in self.items if "pull_request" not in item]

    @property
    def pulls(self):
        return [item for item in self.items if "pull_request" in item]

    def files(self, ref):
        commit = _found(self.objects.get(self.branches.get(ref, ref)))
        return self.objects[commit["tree"]]

    def push(self, branch, files):
        self.branches[branch] = self._keep({"tree": self._keep(dict(files)), "parents": []})

    def add(self, title, body, user=None, **more):
        """An issue, or with `pull_request={}` a pull request."""
        number = len(self.items) + 1
        url = f"https://github.example/{REPO}/{'pull' if 'pull_request' in more else 'issues'}/{number}"
        item = {"number": number, "html_url": url, "state": "open", "title": title, "body": body}
        self.items.append(item | {"user": user or self.user} | more)
        return self.items[-1]

    def _keep(self, content):
        sha = hashlib.sha1(repr(content).encode()).hexdigest()
        self.objects[sha] = content
        return sha

    def make_app(self):
        """The variables of an installed app. Its tokens last an hour of `seconds`, which a test moves on."""
        self.user, self.app_key = (
            {"login": "rootcase[bot]", "type": "Bot"},
            rsa.generate_private_key(65537, 2048),
        )
        pem = self.app_key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return {"GITHUB_TOKEN": "", "GITHUB_APP_ID": APP_ID, "GITHUB_APP_PRIVATE_KEY": pem.decode()}

    def admit_app(self, scheme, token):
        try:
            claims = jwt.decode(
                token, self.app_key.public_key(), ["RS256"], {"require": ["iat", "exp"]}, issuer=APP_ID
            )
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        if scheme != "Bearer" or claims["exp"] > time.time() + 600:
            raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")

    def answer(self, method, path, query, body):
        if (method, path) == ("GET", f"/api/v3/repos/{REPO}/installation") and self.installed:
            return 200, {"id": 7}, {}
        if (method, path) == ("POST", "/api/v3/app/installations/7/access_tokens"):
            if body != {"repositories": [REPO.split("/")[1]]}:
                raise Refusal(422, "There is at least one repository that does not exist")
            self.tokens[token := f"ghs_{len(self.tokens)}"] = self.seconds + 3600
            return 201, {"token": token}, {}
        if (method, path) == ("GET", "/api/v3/user"):
            if self.user["type"] == "Bot":
                raise Refusal(403, "Resource not accessible by integration")
            return 200, self.user, {}
        rest = _found(re.fullmatch(f"/api/v3/repos/{REPO}(/.*|)", path, re.IGNORECASE))[1]
        if method == "POST" and rest.startswith(("/git/", "/pulls")) and not self.can_push:
            raise Refusal(403, "Resource not accessible by personal access token")
        for pattern, handle in _ROUTES.items():
            if match := re.fullmatch(pattern, f"{method} {rest}"):
                found = handle(self, query if method == "GET" else body, *match.groups())
                if isinstance(found, list):
                    return self._page(found, path, query)
                return 201 if method == "POST" else 200, found, {}
        raise Refusal(404, "Not Found")

    def _page(self, found, path, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = f"{self.url.removesuffix('/api/v3')}{path}?{urlencode(query | {'page': page + 1})}"
        headers = {"link": f'<{following}>; rel="next"'} if page * size < len(found) else {}
        return 200, found[(page - 1) * size : page * size], headers

    def _repository(self, _):
        about = {"full_name": REPO, "default_branch": "main", "private": True, "archived": False}
        return about | {"has_issues": self.has_issues, "permissions": {"pull": True, "push": self.can_push}}

    def _listed(self, items, query):
        if (state := query.get("state", "open")) not in ("open", "closed", "all"):
            raise _invalid("state is not valid")
        found = [item for item in items if state in ("all", item["state"])]
        return found if query.get("direction") == "asc" else found[::-1]

    def _list_issues(self, query):
        found = self._listed(self.items, query)
        return [item for item in found if query.get("creator") in (None, item["user"]["login"])]

    def _issue(self, _, number):
        return _found(next((item for item in self.items if item["number"] == int(number)), None))

    def _create_issue(self, body):
        if not self.has_issues:
            raise Refusal(410, "Issues are disabled for this repo")
        _fields(body, ["title"], ["body", "labels", "assignees", "milestone", "type"])
        return self.add(body["title"], body.get("body"))

    def _update_issue(self, body, number):
        _fields(body, [], ["title", "body", "state", "state_reason", "labels", "assignees"])
        if body.get("state", "open") not in ("open", "closed"):
            raise _invalid("state is not valid")
        if body.get("state_reason") not in (None, "completed", "not_planned", "duplicate", "reopened"):
            raise _invalid("state_reason is not valid")
        self._issue(None, number).update(body)
        return self._issue(None, number)

    def _list_comments(self, _, number):
        return [each for each in self.comments if each["issue"] == self._issue(None, number)["number"]]

    def _create_comment(self, body, number):
        _fields(body, ["body"])
        issue = self._issue(None, number)["number"]
        self.comments.append({"id": len(self.comments) + 1, "issue": issue, "user": self.user, **body})
        return self.comments[-1]

    def _update_comment(self, body, number):
        _fields(body, ["body"])
        found = [each for each in self.comments if each["id"] == int(number)]
        if not found:
            raise Refusal(404, "Not Found")
        found[0].update(body)
        return found[0]

    def _list_pulls(self, query):
        # GitHub ignores a `head` that lacks its owner.
        owner, _, branch = query.get("head", "").partition(":")
        found = self._listed(self.pulls, query)
        wanted = f"{owner.lower()}:{branch}"
        return [pull for pull in found if not branch or pull.get("head", {}).get("label") == wanted]

    def _create_pull(self, body):
        _fields(body, ["title", "head", "base"], ["body", "draft", "maintainer_can_modify"])
        branch, base, draft = body["head"].rpartition(":")[2], body["base"], body.get("draft", False)
        label = f"{REPO.split('/')[0]}:{branch}"
        if branch not in self.branches or base not in self.branches:
            raise _invalid("head or base is not valid")
        if draft and not self.drafts:
            raise Refusal(422, "Draft pull requests are not supported in this repository.")
        if self._list_pulls({"head": label}):
            raise _invalid(f"A pull request already exists for {label}.")
        if self.branches[branch] == self.branches[base]:
            raise _invalid(f"No commits between {base} and {branch}")
        ends = {"head": {"ref": branch, "label": label}, "base": {"ref": base}}
        return self.add(body["title"], body.get("body"), pull_request={}, draft=draft, merged_at=None, **ends)

    def _ref(self, _, branch):
        sha = _found(self.branches.get(branch))
        return {"ref": f"refs/heads/{branch}", "object": {"type": "commit", "sha": sha}}

    def _create_ref(self, body):
        _fields(body, ["ref", "sha"])
        branch = body["ref"].removeprefix("refs/heads/")
        if branch == body["ref"] or _BAD_REF.search(body["ref"]):
            raise Refusal(422, "Reference name is not valid")
        if branch in self.branches:
            raise Refusal(422, "Reference already exists")
        if body["sha"] not in self.objects:
            raise Refusal(422, "Object does not exist")
        self.branches[branch] = body["sha"]
        return self._ref(None, branch)

    def _commit(self, _, sha):
        return {"sha": sha, "tree": {"sha": _found(self.objects.get(sha))["tree"]}}

    def _create_commit(self, body):
        _fields(body, ["message", "tree"], ["parents", "author", "committer"])
        if not {body["tree"], *body.get("parents", [])} <= set(self.objects):
            raise Refusal(422, "Tree or parent SHA does not exist")
        return self._commit(None, self._keep(body))

    def _create_tree(self, body):
        _fields(body, ["tree"], ["base_tree"])
        files = dict(_found(self.objects.get(body["base_tree"]))) if "base_tree" in body else {}
        for entry in body["tree"]:
            _fields(entry, ["path", "mode", "type", "content"])
            if entry["mode"] not in ("100644", "100755") or {"", ".", ".."} & set(entry["path"].split("/")):
                raise Refusal(422, "tree.path or tree.mode is malformed")
            files[entry["path"]] = entry["content"].encode()
        return {"sha": self._keep(files)}

    def _blob(self, _, sha):
        content = base64.encodebytes(_found(self.objects.get(sha))).decode()
        return {"sha": sha, "encoding": "base64", "content": content}

    def _contents(self, query, path):
        data = _found(self.files(query.get("ref", "main")).get(path))
        blob = self._blob(None, self._keep(data))
        large = {"encoding": "none", "content": ""} if len(data) > MAX_INLINE_FILE else {}
        return blob | {"type": "file", "path": path} | large


_ROUTES = {
    "GET ": FakeGitHub._repository,
    "GET /issues": FakeGitHub._list_issues,
    "POST /issues": FakeGitHub._create_issue,
    r"GET /issues/(\d+)": FakeGitHub._issue,
    r"PATCH /issues/(\d+)": FakeGitHub._update_issue,
    r"GET /issues/(\d+)/comments": FakeGitHub._list_comments,
    r"POST /issues/(\d+)/comments": FakeGitHub._create_comment,
    r"PATCH /issues/comments/(\d+)": FakeGitHub._update_comment,
    "GET /pulls": FakeGitHub._list_pulls,
    "POST /pulls": FakeGitHub._create_pull,
    "GET /git/ref/heads/(.+)": FakeGitHub._ref,
    "POST /git/refs": FakeGitHub._create_ref,
    r"GET /git/commits/(\w+)": FakeGitHub._commit,
    "POST /git/commits": FakeGitHub._create_commit,
    "POST /git/trees": FakeGitHub._create_tree,
    r"GET /git/blobs/(\w+)": FakeGitHub._blob,
    "GET /contents/(.+)": FakeGitHub._contents,
}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        fake, url = self.server.fake, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "{}")
        with fake.lock:
            fake.requests.append((self.command, self.path, body))
            number = len(fake.requests)
            try:
                self._admit(url.path)
                if number in fake.faults:
                    raise fake.faults[number]
                reply = fake.answer(self.command, unquote(url.path), dict(parse_qsl(url.query)), body)
            except Refusal as refusal:
                reply = refusal.reply
            if number in fake.lost:
                if fake.lost[number] is None:
                    return
                reply = fake.lost[number].reply
            status, content, headers = reply
            data = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def _admit(self, path):
        fake = self.server.fake
        if not self.headers["user-agent"]:
            raise Refusal(403, "Please make sure your request has a User-Agent header")
        scheme, _, token = (self.headers["authorization"] or "").partition(" ")
        if path.endswith(("/installation", "/access_tokens")):
            fake.admit_app(scheme, token)
        elif scheme not in ("token", "Bearer") or fake.tokens.get(token, 0) <= fake.seconds:
            raise Refusal(401, "Bad credentials")
        if self.headers["x-github-api-version"] not in VERSIONS:
            raise Refusal(400, "The version that you specified is not supported")

    def log_message(self, *_):
        pass
