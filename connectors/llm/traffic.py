"""The circuit breaker and the rate limit. Their state is in the store, so every process obeys them."""

import hashlib
import math
from collections.abc import Callable

from rootcase.cases.store import Store
from rootcase.config.llm import LlmSettings
from rootcase.connectors.llm.turn import Provider

WINDOW_SECONDS = 60
MAX_RETRY_AFTER_SECONDS = 3600


class Traffic:
    def __init__(self, settings: LlmSettings, store: Store, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._store = store
        self._clock = clock

    def paused(self, provider: Provider) -> str | None:
        """Why the provider is not being asked, while its breaker is open."""
        failures, until, reason = self._breaker(provider)
        left = until - self._clock()
        # Short of the breaker's count, the pause is a Retry-After, and a brief one is waited out.
        bearable = self._settings.max_wait_seconds if failures < self._settings.breaker_failures else 0
        if left <= bearable:
            return None
        return f"Paused for another {math.ceil(left)} s. Its last failure: {reason}"

    def admit(self, provider: Provider) -> float | str:
        """Take a place for one request. Gives the seconds to wait for it, or why there is none."""
        id_, limit = _id(provider), provider.requests_per_minute
        with self._store.transaction() as connection:
            if paused := self.paused(provider):
                return paused
            now = self._clock()
            # No place is given that far ahead, so such a row is from a clock that was since set back.
            connection.execute(
                "DELETE FROM llm_requests WHERE at <= ? OR at > ?",
                (now - WINDOW_SECONDS, now + 2 * WINDOW_SECONDS),
            )
            full = connection.execute(
                "SELECT at FROM llm_requests WHERE provider = ? ORDER BY at DESC LIMIT 1 OFFSET ?",
                (id_, limit - 1),
            ).fetchone()
            wait: float = full[0] + WINDOW_SECONDS - now if full else 0.0
            if wait > self._settings.max_wait_seconds:
                return f"Its limit of {limit} a minute is used up for another {math.ceil(wait)} s."
            wait = max(wait, self._breaker(provider)[1] - now)
            connection.execute("INSERT INTO llm_requests VALUES (?, ?)", (id_, now + wait))
            # After a pause one request tries the provider. The rest stay away until it ends or times out.
            connection.execute(
                "UPDATE llm_breakers SET until = ? WHERE provider = ? AND failures >= ?",
                (now + wait + provider.timeout_seconds, id_, self._settings.breaker_failures),
            )
            return wait

    def answered(self, provider: Provider) -> None:
        with self._store.transaction() as connection:
            connection.execute("DELETE FROM llm_breakers WHERE provider = ?", (_id(provider),))

    def failed(self, provider: Provider, reason: str, retry_after: float | None) -> None:
        with self._store.transaction() as connection:
            failures, until, _ = self._breaker(provider)
            pause = min(retry_after or 0, MAX_RETRY_AFTER_SECONDS)
            if failures + 1 >= self._settings.breaker_failures:
                pause, until = max(pause, self._settings.breaker_seconds), 0
            connection.execute(
                "INSERT INTO llm_breakers VALUES (?, ?, ?, ?) ON CONFLICT (provider) DO UPDATE"
                " SET failures = excluded.failures, until = excluded.until, reason = excluded.reason",
                (_id(provider), failures + 1, max(until, self._clock() + pause if pause else 0), reason),
            )

    def _breaker(self, provider: Provider) -> tuple[int, float, str]:
        with self._store.read() as connection:
            row = connection.execute(
                "SELECT failures, until, reason FROM llm_breakers WHERE provider = ?", (_id(provider),)
            ).fetchone()
        return (row[0], row[1], row[2]) if row else (0, 0.0, "")


def _id(provider: Provider) -> str:
    """With the key and the address in it, so that correcting either ends a pause."""
    return hashlib.sha256(repr((provider.base_url, provider.model, provider.key)).encode()).hexdigest()[:16]
