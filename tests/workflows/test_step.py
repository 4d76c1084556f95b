"""What a failed activity tells Temporal."""

from datetime import timedelta

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from rootcase.activities.step import Activities, step
from rootcase.cases.errors import TransientError
from rootcase.cases.settings import load_settings
from rootcase.cases.store import Store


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
