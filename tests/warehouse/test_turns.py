"""Independent work waits for the warehouse together."""

import threading
from functools import partial

import pytest

from rootcase.warehouse.drivers.adapter import MAX_LANES, Answer, Request
from rootcase.warehouse.drivers.protocol import OverBudget
from rootcase.warehouse.lanes import Lanes, Visit
from rootcase.warehouse.turns import for_each, give_turn, remembered, together


class Metered:
    """A statement is the number of bytes that it reads."""

    lanes = 4

    def __init__(self, meet=1):
        self.meeting, self.caps = threading.Barrier(meet, timeout=30), []

    def run(self, request, cancelled):
        self.meeting.wait()
        self.caps.append(request.max_bytes)
        if int(request.sql) > request.max_bytes:
            raise OverBudget
        return Answer([], [], [], int(request.sql))


def read(lanes, size):
    return lanes.send(Request(str(size), 1, 1, 0, "test"))[0].scanned


def test_results_keep_their_order_and_an_error_waits_for_the_others():
    done = []

    def work(turns):
        for _ in range(turns):
            give_turn()
        done.append(turns)
        return 6 // turns

    assert for_each(lambda pair: for_each(work, pair), [(3, 1), (2, 6)]) == [[2, 6], [3, 1]]
    assert done == [1, 2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        for_each(work, (0, 2))
    assert done[4:] == [0, 2]


def test_what_several_tasks_need_is_computed_once():
    cache, computed = {}, []

    def slow():
        computed.append(1)
        give_turn()
        return object()

    first, second = together(*[partial(remembered, cache, "key", slow)] * 2)
    assert (first, computed) == (second, [1])


def test_independent_queries_run_at_once_and_are_one_round_trip():
    lanes = Lanes(Metered(meet=4), Visit())
    for_each(lambda _: (read(lanes, 1), read(lanes, 1)), range(4))
    assert lanes.round_trips == 2
    lanes = Lanes(Metered(), Visit())
    for_each(partial(read, lanes), [1] * (MAX_LANES + 1))
    assert lanes.round_trips == 2


def test_queries_at_once_stay_within_one_allowance_and_a_large_one_still_gets_it():
    driver = Metered(meet=4)
    for_each(partial(read, Lanes(driver, Visit(allowance=100, shared=True))), [1] * 4)
    assert sum(driver.caps) <= 100
    lanes = Lanes(Metered(), Visit(allowance=100, shared=True))
    assert for_each(partial(read, lanes), [80, 5, 5]) == [80, 5, 5]
    with pytest.raises(OverBudget):
        for_each(partial(read, lanes), [6, 6])
    assert lanes.scanned == 96
