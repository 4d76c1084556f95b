"""A job that ran in dbt Cloud, taken in by its id and by its webhook."""

import shutil

import pytest

from rootcase.cases.store import Store
from rootcase.connectors.dbt_cloud import fetch_run
from rootcase.errors import TransientError, UserError
from rootcase.starter.server.webhooks.dbt_cloud import ROUTE
from support.cli import rootcase, serving
from support.fake_dbt_cloud import FakeDbtCloud, event
from support.orders import SOURCE, origins
from support.temporal import eventually, settings_for

pytestmark = pytest.mark.anyio
RUN = 123456


@pytest.fixture
def cloud():
    with FakeDbtCloud() as fake:
        yield fake


@pytest.fixture
def failed_job(orders, cloud, server):
    """Its last step replaces the results, and nothing of it is on this machine. Gives the variables."""
    orders.sql("insert into raw.orders from raw.orders where id >= 990")
    cloud.step(RUN, orders, "build")
    cloud.step(RUN, orders, "compile")
    shutil.rmtree(orders.root / "target")
    return cloud.env | {"TEMPORAL_ADDRESS": server.address}


async def test_a_run_is_investigated_by_its_id(orders, failed_job):
    ran = rootcase("investigate", "--dbt-cloud-run", RUN, "--json", cwd=orders.root, env=failed_job, expect=1)
    (case,) = ran.json["incidents"]
    assert [(cause["asset"], cause["grade"]) for cause in case["causes"]] == [(SOURCE, "proven")]
    assert "raw.orders" in rootcase("fix", case["id"], cwd=orders.root, env=failed_job, expect=0).stdout


async def test_the_signed_webhook_files_one_case_through_an_outage(orders, cloud, failed_job):
    cloud.statuses = [503]
    with serving(orders.root, "another secret", failed_job) as http:
        posts = [
            event(RUN, secret="a guess"),
            event(RUN, kind="job.run.started"),
            event(RUN, account=1),
            event("no number"),
            event(RUN),
            event(RUN),
        ]
        assert [http.post(ROUTE, **each).status_code for each in posts] == [401, 200, 200, 400, 202, 202]
        (case,) = await eventually(lambda: Store(orders.root / ".rootcase").list(["awaiting_verdict"]))
    assert origins(case) == [(SOURCE, None, "proven")]


@pytest.mark.parametrize(
    ("run", "env", "error", "words"),
    [
        (1, {"DBT_CLOUD_API_TOKEN": "wrong"}, UserError, "refused the token"),
        (1, {"DBT_CLOUD_API_TOKEN": ""}, UserError, "not set up"),
        (1, {}, UserError, "left no results"),
        (2, {}, TransientError, "has not ended"),
        (3, {}, UserError, "has no run 3"),
    ],
)
def test_a_run_that_cannot_be_had_says_why(orders, cloud, run, env, error, words):
    cloud.steps, cloud.running = {each: [("Invoke dbt with `dbt deps`", {})] for each in (1, 2)}, {2}
    with pytest.raises(error, match=words):
        fetch_run(settings_for(orders, **cloud.env | env), run)
