"""Sends a session's statements to its driver, several at a time, within one allowance of bytes."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from rootcase.config.settings import Settings
from rootcase.warehouse.drivers.adapter import MAX_LANES, Answer, Request
from rootcase.warehouse.drivers.protocol import Driver, OverBudget
from rootcase.warehouse.turns import give_turn, has_company

GIGABYTE = 10**9


@dataclass(frozen=True)
class Visit:
    """What a connection's queries are for."""

    tag: str = "rootcase"
    allowance: int = 2**62
    """The bytes that a query may read."""
    shared: bool = False
    """Whether the allowance is for all the queries together."""
    cancelled: Callable[[], bool] = bool

    @classmethod
    def of(cls, settings: Settings, purpose: str) -> "Visit":
        return cls(f"rootcase-{purpose}", round(settings.search.max_gigabytes * GIGABYTE))


class Lanes:
    def __init__(self, driver: Driver, visit: Visit) -> None:
        self.scanned = 0
        self.round_trips = 0
        """The longest chain of statements that each waited for the one before, at `MAX_LANES` a time."""
        self._driver, self._visit = driver, visit
        self._pool = ThreadPoolExecutor(driver.lanes, "rootcase-query")
        self._running: set[Future[tuple[Answer, float]]] = set()
        self._heard = self._abreast = self._promised = 0
        self._bytes = threading.Lock()
        self._closed = False

    @property
    def left(self) -> int:
        return self._visit.allowance - self.scanned * self._visit.shared

    def send(self, request: Request, *, keeps_turn: bool = False) -> tuple[Answer, float]:
        """The answer, and the seconds that it took."""
        if self._heard == self.round_trips or self._abreast == MAX_LANES:
            self.round_trips, self._abreast = self.round_trips + 1, 0
        self._abreast += 1
        trip = self.round_trips
        try:
            return self._beside_others(request, keeps_turn) if has_company() else self._run(request, 1)
        finally:
            self._heard = max(self._heard, trip)

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)

    def _beside_others(self, request: Request, keeps_turn: bool) -> tuple[Answer, float]:
        """It gets a share of the bytes that are left. If that is too little, it runs again alone."""
        shares = self._driver.lanes if self._visit.shared else 1
        self._running.add(answer := self._pool.submit(self._run, request, shares))
        if not keeps_turn:
            give_turn()
        try:
            return answer.result()
        except OverBudget:
            if shares == 1:
                raise
            wait(self._running)
            return self._run(request, 1)
        finally:
            self._running.discard(answer)

    def _run(self, request: Request, shares: int) -> tuple[Answer, float]:
        with self._bytes:
            allowed = (self.left - self._promised * self._visit.shared) // shares
            if allowed <= 0:
                raise OverBudget
            self._promised += allowed
        started, scanned = time.perf_counter(), 0
        try:
            answer = self._driver.run(
                replace(request, max_bytes=allowed), lambda: self._closed or self._visit.cancelled()
            )
            scanned = answer.scanned
            return answer, time.perf_counter() - started
        finally:
            with self._bytes:
                self._promised -= allowed
                self.scanned += scanned
