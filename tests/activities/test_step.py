"""What a failed activity tells Temporal."""

from datetime import timedelta

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from rootcase.activities.step import Activities, step
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.errors import StoreUnavailable, TransientError


class Throttled(Activities):
    @step
    def ask(self, retry_after):
        raise TransientError("Too many requests.", retry_after)


@pytest.mark.parametrize(("asked", "waited"), [(None, None), (12, 12), (86_400, 60)])
def test_temporal_waits_as_long_as_the_other_side_asked_within_a_limit(tmp_path, asked, waited):
    activities = Throttled(load_settings(tmp_path, {}), Store(tmp_path))
    with pytest.raises(ApplicationError) as raised:
        ActivityEnvironment().run(activities.ask, asked)
    assert not raised.value.non_retryable
    assert raised.value.next_retry_delay == (waited and timedelta(seconds=waited))


class CutOff(Activities):
    @step
    def work(self, outages):
        if outages:
            raise outages.pop()
        return "done"


def test_a_step_waits_for_the_store_unless_its_worker_is_stopping(tmp_path, monkeypatch):
    monkeypatch.setattr("rootcase.activities.step.OUTAGE_PAUSE_SECONDS", 0)
    activities, worker = CutOff(load_settings(tmp_path, {}), Store(tmp_path)), ActivityEnvironment()
    assert worker.run(activities.work, [StoreUnavailable("Down.")] * 9) == "done"
    worker.worker_shutdown()
    with pytest.raises(ApplicationError, match="Down") as raised:
        worker.run(activities.work, [StoreUnavailable("Down.")])
    assert not raised.value.non_retryable
