"""From DataHub's webhook to the filed incident on a warm worker, against a workflow that does nothing."""

import asyncio
import json
import secrets
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from statistics import median

import aiohttp
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from rootcase.cases.models.case import OPEN, Case, DbtOptions
from rootcase.cases.store import Store
from rootcase.config.settings import FILE_NAME
from rootcase.connectors.datahub.urns import urn_for_test
from rootcase.scenarios.benchmark import Ratio, WrongAnswer
from rootcase.scenarios.benchmark.command import serving
from rootcase.scenarios.benchmark.workbench import Workbench, expected_causes
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.results import failing_checks, load_run

ROUNDS = 3
EMPTY_ACTIVITIES = 6
PATIENCE_SECONDS = 180
POLL_SECONDS = 0.02
BATCH_SECONDS = 0
"""The inbox's wait for more events is a setting, and no work."""


@activity.defn
async def nothing() -> None:
    pass


@workflow.defn
class Empty:
    @workflow.run
    async def run(self) -> None:
        for _ in range(EMPTY_ACTIVITIES):
            await workflow.execute_activity(nothing, start_to_close_timeout=timedelta(seconds=60))


def compare(workbench: Workbench) -> list[Ratio]:
    demo, secret = workbench.demo(), secrets.token_hex(16)
    project, home = load_project(demo.folder, DbtOptions(), {}), demo.fresh_home()
    [check] = failing_checks(project, load_run(project), False)
    variables = {
        "ROOTCASE_WEBHOOK_SECRET": secret,
        "ROOTCASE_BATCH_SECONDS": str(BATCH_SECONDS),
        "ROOTCASE_WATCH": "false",
    }
    # Each round must search in full, and not follow the post-mortem of the round before.
    (settings := demo.folder / FILE_NAME).write_text("[memory]\nrecall = false\n", encoding="utf-8")
    try:
        with serving(demo.folder, home, variables) as server:
            empty, filed, case = asyncio.run(_rounds(server, secret, Store(home), check.id))
    finally:
        settings.unlink()
    figures = {
        "rounds": ROUNDS,
        "worst_seconds": round(max(filed), 3),
        "queries": case.cost.warehouse_queries,
        **{f"{spent.stage.replace('-', '_')}_seconds": spent.cost.seconds for spent in case.spending},
    }
    against = f"a workflow of {EMPTY_ACTIVITIES} empty activities"
    return [
        Ratio("from the webhook to the filed incident", median(filed), against, median(empty), 4, figures)
    ]


async def _rounds(
    server: dict[str, str], secret: str, store: Store, test: str
) -> tuple[list[float], list[float], Case]:
    """The first round of each only warms its worker."""
    client = await Client.connect(server["temporal_address"])
    empty, filed = [], []
    headers = {"Authorization": f"Bearer {secret}"}
    async with (
        aiohttp.ClientSession(server["url"], headers=headers, raise_for_status=True) as http,
        Worker(
            client,
            task_queue="empty",
            workflows=[Empty],
            activities=[nothing],
            workflow_runner=UnsandboxedWorkflowRunner(),
        ),
    ):

        async def report(result: str) -> None:
            (await http.post("/webhooks/datahub", json=envelope(test, result))).release()

        for _ in range(ROUNDS + 1):
            started = time.perf_counter()
            await client.execute_workflow(Empty.run, id=uuid.uuid4().hex, task_queue="empty")
            empty.append(time.perf_counter() - started)

            started = time.perf_counter()
            await report("FAILURE")
            await _until(lambda: any((at := store.progress(c.id)) and at.filed for c in _waiting(store)))
            filed.append(time.perf_counter() - started)
            [case] = _waiting(store)
            if [(cause.asset, cause.kind, cause.grade) for cause in case.causes] != expected_causes():
                raise WrongAnswer(f"The webhook's incident does not have the cause {expected_causes()}.")

            await report("SUCCESS")
            await _until(lambda: not store.list(OPEN))
            with suppress(RPCError):
                await client.get_workflow_handle(f"inbox-{store.installation}").result()
    return empty[1:], filed[1:], case


def envelope(test: str, result: str) -> dict[str, object]:
    """A dbt test's result, as DataHub's change log tells of it."""
    urn, at_ms = urn_for_test(test, "PROD"), int(time.time() * 1000)
    run = {
        "timestampMillis": at_ms,
        "runId": uuid.uuid4().hex,
        "assertionUrn": urn,
        "status": "COMPLETE",
        "result": {"type": result},
    }
    event = {
        "entityType": "assertion",
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": "assertionRunEvent",
        "aspect": {"value": json.dumps(run), "contentType": "application/json"},
        "created": {"time": at_ms, "actor": "urn:li:corpuser:datahub"},
    }
    return {"event_type": "MetadataChangeLogEvent_v1", "event": event}


def _waiting(store: Store) -> list[Case]:
    return store.list(["awaiting_verdict"])


async def _until(done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not done():
        if time.monotonic() > deadline:
            raise WrongAnswer(f"The server did not act on the webhook within {PATIENCE_SECONDS} s.")
        await asyncio.sleep(POLL_SECONDS)
