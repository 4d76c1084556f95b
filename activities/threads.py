"""Waiting for a server only up to a deadline."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def start(work: Callable[[], Result]) -> Future[Result]:
    """Run in a daemon thread. An executor's thread would keep the process alive while a server hangs."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()  # A thread cannot be cancelled, so neither can this.

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future
