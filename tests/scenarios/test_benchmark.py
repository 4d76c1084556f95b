"""How the benchmarks judge and report. Their timings are no test's business."""

import json

import pytest

from rootcase.connectors.datahub.urns import urn_for_test
from rootcase.errors import UserError
from rootcase.scenarios.benchmark import Ratio, command, webhook
from rootcase.starter.server.webhooks.envelopes import read


def test_a_target_is_met_only_with_its_ratio_and_all_of_its_limits():
    assert Ratio("ours", 1, "theirs", 2, 0.5).met
    assert not Ratio("ours", 1.1, "theirs", 2, 0.5).met
    assert not Ratio("ours", 1, "theirs", 2, 0.5, limits={"flat": True, "capped": False}).met


def test_the_envelope_is_one_that_the_webhook_takes():
    event = read(json.dumps(webhook.envelope("test.shop.paid", "FAILURE")).encode()).event
    assert (event.happened, event.urn) == ("failed", urn_for_test("test.shop.paid", "PROD"))


def test_a_command_that_cannot_do_its_job_is_not_timed(tmp_path):
    with pytest.raises(UserError, match="no dbt project"):
        command.rootcase(tmp_path, "baseline", tmp_path / "home")
