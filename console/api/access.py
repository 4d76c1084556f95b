"""Who may use the console: a page of its own origin, with the access token."""

import asyncio
import hmac
import ipaddress
import secrets
import threading
import time
from collections import deque
from collections.abc import Collection
from urllib.parse import urlsplit

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field, SecretStr
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rootcase.cases.store import Store
from rootcase.cases.store.tables import sessions
from rootcase.config.settings import Settings
from rootcase.console.api.problems import outage, problems, refusal
from rootcase.errors import TransientError

TOKEN_VARIABLE = "ROOTCASE_API_TOKEN"
TOKEN_FILE = "api-token"
SESSION = "/api/session"
MAX_BODY_BYTES = 65_536
MAX_WRONG_TOKENS, WRONG_SECONDS, MAX_REMEMBERED = 10, 60, 10_000
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none';"
        " form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_BEARER = {"WWW-Authenticate": "Bearer"}


class SignIn(BaseModel):
    token: SecretStr = Field(max_length=1000)


class Session(BaseModel):
    token_required: bool
    signed_in: bool


def token_of(settings: Settings) -> SecretStr:
    """The one that is set, or else one that is made for this home, where only its owner can read it."""
    if settings.server.api_token:
        return settings.server.api_token
    path = settings.ensure_home() / TOKEN_FILE
    if not (path.exists() and path.stat().st_size):
        path.touch(0o600)
        path.write_text(secrets.token_urlsafe(24), encoding="utf-8")
    return SecretStr(path.read_text(encoding="utf-8").strip())


def link(url: str, settings: Settings) -> str:
    """An address that signs in, unless the user set the token. What follows `#` stays in the browser."""
    return url if settings.server.api_token else f"{url}/#token={token_of(settings).get_secret_value()}"


class Access:
    def __init__(self, token: SecretStr | None, store: Store, *, on_loopback: bool) -> None:
        self.on_loopback = on_loopback
        # Browsers share cookies among a host's ports, so each project names its own.
        self.cookie = f"rootcase_{store.installation}"
        self._store = store
        self._token = _bytes(token.get_secret_value().strip()) if token else b""
        self._wrong: deque[tuple[float, str]] = deque(maxlen=MAX_REMEMBERED)
        self._counting = threading.Lock()

    def check(self, request: Request) -> None:
        host = request.headers.get("host", "")
        if self.on_loopback and not _is_loopback(host):
            # A web page can point its own name at loopback, and would then be able to read the cases.
            raise HTTPException(400, "Address this route as localhost.")
        if not _is_api(request.scope):
            return  # The page holds no data, a link elsewhere may lead to it, and it asks for the token.
        own = (None, f"http://{host}".lower(), f"https://{host}".lower())
        site = request.headers.get("sec-fetch-site", "none")
        if request.headers.get("origin") not in own or site not in ("none", "same-origin"):
            raise HTTPException(403, "Another site's page may not use this API. A proxy must pass `Host` on.")
        if request.scope["path"] != SESSION and not self.admits(request):
            raise HTTPException(
                401,
                f"Open the address that `serve` printed, or send `Authorization: Bearer ${TOKEN_VARIABLE}`.",
                _BEARER,
            )

    def admits(self, request: Request) -> bool:
        self._require_token()
        given = _bearer(request)
        return self._has_session(request) if given is None else self.is_token(request, given)

    def has_lapsed(self, request: Request) -> bool:
        """Whether a request that was let in came by a session that has since ended."""
        return _bearer(request) is None and not self._has_session(request)

    def is_token(self, request: Request, given: bytes) -> bool:
        self._require_token()
        client, now = request.client.host if request.client else "", time.monotonic()
        with self._counting:
            while self._wrong and self._wrong[0][0] < now - WRONG_SECONDS:
                self._wrong.popleft()
            if sum(who == client for _, who in self._wrong) >= MAX_WRONG_TOKENS:
                problem = f"Too many wrong tokens. Wait {WRONG_SECONDS} s."
                raise HTTPException(429, problem, {"Retry-After": str(WRONG_SECONDS)})
            right = hmac.compare_digest(given.strip(), self._token)
            if not right:
                self._wrong.append((now, client))
        return right

    def start_session(self, request: Request) -> str:
        """The cookie. A browser keeps the one that it has, so that signing out leaves no earlier one open."""
        cookie = request.cookies[self.cookie] if self._has_session(request) else secrets.token_urlsafe(24)
        sessions.start(self._store, self._key(cookie))
        return cookie

    def end_session(self, request: Request) -> None:
        if self._has_session(request):
            sessions.end(self._store, self._key(request.cookies[self.cookie]))

    def _has_session(self, request: Request) -> bool:
        cookie = request.cookies.get(self.cookie)
        return cookie is not None and sessions.is_open(self._store, self._key(cookie))

    def _key(self, cookie: str) -> str:
        """What the store knows a session by. It gives no cookie away, and changes with the token."""
        return hmac.digest(self._token, _bytes(cookie), "sha256").hex()

    def _require_token(self) -> None:
        if not self._token:
            raise HTTPException(403, f"This route is closed, because the server has no {TOKEN_VARIABLE}.")


def router(access: Access) -> APIRouter:
    routes = APIRouter()

    @routes.get(SESSION)
    def session(request: Request) -> Session:
        """Whether the token is needed, and whether this request would be let in."""
        return Session(token_required=True, signed_in=access.admits(request))

    @routes.post(SESSION, responses=problems(429))
    def sign_in(given: SignIn, request: Request, response: Response) -> Session:
        """Trade the access token for a cookie."""
        if not access.is_token(request, _bytes(given.token.get_secret_value())):
            raise HTTPException(401, "That is not the server's token.", _BEARER)
        # Behind a TLS proxy, only the page's origin tells that the browser speaks HTTPS.
        secure = request.headers.get("origin", request.url.scheme).startswith("https")
        cookie, seconds = access.start_session(request), int(sessions.LIFETIME.total_seconds())
        response.set_cookie(access.cookie, cookie, seconds, secure=secure, httponly=True, samesite="strict")
        return Session(token_required=True, signed_in=True)

    @routes.delete(SESSION)
    def sign_out(request: Request, response: Response) -> Session:
        """End the session, which voids its cookie and every copy."""
        access.end_session(request)
        response.delete_cookie(access.cookie, httponly=True, samesite="strict")
        return Session(token_required=True, signed_in=False)

    return routes


class Guard:
    """Middleware, so that a new route is guarded without asking, and before its body is read."""

    def __init__(
        self, app: ASGIApp, access: Access, exempt: Collection[str], uploads: Collection[str]
    ) -> None:
        """`exempt` paths check their own callers, and `uploads` set their own limit on size."""
        self._app, self._access, self._exempt, self._uploads = app, access, exempt, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in self._exempt:
            await self._app(scope, receive, send)
            return
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES and scope["path"] not in self._uploads:
                raise HTTPException(413, f"A request may take at most {MAX_BODY_BYTES:,} bytes.")
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-store" if _is_api(scope) else "no-cache"}
                MutableHeaders(scope=message).update(HEADERS | caching)
            await send(message)

        app = self._app
        try:
            await asyncio.to_thread(self._access.check, Request(scope))
        except HTTPException as error:
            app = refusal(error.status_code, error.detail, dict(error.headers or {}))
        except TransientError as error:
            app = outage(error)
        await app(scope, limited, with_headers)


def _bearer(request: Request) -> bytes | None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    # Headers are decoded as Latin-1, so this restores the bytes that were sent.
    return given.encode("latin-1") if scheme.lower() == "bearer" else None


def _is_api(scope: Scope) -> bool:
    return bool(scope["path"].startswith("/api/"))


def _is_loopback(host_header: str) -> bool:
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
