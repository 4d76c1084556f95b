"""Lets independent pieces of work wait for the warehouse at the same time.

Each is a greenlet of the calling thread, and gives up its turn only while it waits for an answer. Turns go
round in a fixed order, so nothing needs a lock and no result depends on which answer comes first.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Self, TypeVar, overload

from greenlet import getcurrent, greenlet

T = TypeVar("T")
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass
class _Round:
    root: greenlet
    ready: deque["_Task"] = field(default_factory=deque)
    computing: dict[tuple[int, Hashable], list["_Task"]] = field(default_factory=dict)
    """What some task is working out, with the tasks that wait for it."""

    def wake(self, tasks: list["_Task"]) -> None:
        self.ready.extendleft(reversed(tasks))


class _Task(greenlet):
    result: Any = None
    failure: Exception | None = None

    def __init__(self, work: Callable[[], object], round_: _Round) -> None:
        super().__init__(self._finish, round_.root)
        self.gr_context = copy_context()
        self.work, self.round = work, round_
        self.joiners: list[_Task] = []

    def _finish(self) -> None:
        try:
            self.result = self.work()
        except Exception as error:
            self.failure = error
        self.round.wake(self.joiners)


def _current() -> _Task | None:
    return task if isinstance(task := getcurrent(), _Task) else None


def together(*works: Callable[[], T]) -> list[T]:
    """Their results, in order. All of them end before the first error is raised."""
    if len(works) < 2:
        return [work() for work in works]
    caller = _current()
    round_ = caller.round if caller else _Round(getcurrent())
    tasks = [_Task(work, round_) for work in works]
    round_.wake(tasks)
    for task in tasks:
        while not task.dead:
            if caller:
                task.joiners.append(caller)
            (round_.root if caller else round_.ready.popleft()).switch()
    if error := next((task.failure for task in tasks if task.failure), None):
        raise error
    return [task.result for task in tasks]


def for_each(work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    return together(*(partial(work, item) for item in items))


def has_company() -> bool:
    return _current() is not None


def give_turn() -> None:
    """Returns once every other task has gone as far as it can."""
    if task := _current():
        task.round.ready.append(task)
        task.round.root.switch()


def remembered(cache: dict[Key, T], key: Key, compute: Callable[[], T]) -> T:
    """Computes it once, though several tasks ask before the first has its answer."""
    task, pending = _current(), (id(cache), key)
    while task and pending in task.round.computing:
        task.round.computing[pending].append(task)
        task.round.root.switch()
    if key not in cache:
        if task:
            task.round.computing[pending] = []
        try:
            cache[key] = compute()
        finally:
            if task:
                task.round.wake(task.round.computing.pop(pending))
    return cache[key]


class once(Generic[T]):
    """A `cached_property` that may query."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> "T | Self":
        if instance is None:
            return self
        found: T = remembered(vars(instance), self._compute.__name__, partial(self._compute, instance))
        return found
