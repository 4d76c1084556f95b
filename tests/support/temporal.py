"""Real Temporal servers and workers for tests, and a small project to investigate with them."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from rootcase.config.settings import load_settings
from rootcase.runtime.embedded.download import find_cli
from rootcase.runtime.embedded.server import DevServer
from support.projects import make_project

CANARY = "canary-7f3a@example.com"
ORDERS = "source.shop.raw.orders"
EVENTS = "source.shop.raw.events"
DUPLICATE_ORDER = "insert into raw.orders select * from raw.orders where id = 3"
NULL_AMOUNT = "update raw.orders set amount = null where id = 5"
DUPLICATE_EVENT = "insert into raw.events values (1)"
HEALTHY = f"""
    create schema if not exists raw;
    create or replace table raw.orders as
        select i as id, '{CANARY}' as email, 10 * i as amount from range(1, 41) as numbers(i);
    create or replace table raw.events as select i as id from range(1, 41) as numbers(i);
"""
FILES = {
    "models/orders.sql": "select id, email, amount from {{ source('raw', 'orders') }}",
    "models/events.sql": "select id from {{ source('raw', 'events') }}",
    "models/revenue.sql": "select sum(amount) as total from {{ ref('orders') }}",
    "tests/orders_have_amounts.sql": "select * from {{ ref('orders') }} where amount is null",
    "models/schema.yml": """
        sources:
          - name: raw
            tables:
              - {name: orders, columns: [{name: email, tags: [pii]}]}
              - {name: events}
        models:
          - {name: orders, columns: [{name: id, data_tests: [unique]}]}
          - {name: events, columns: [{name: id, data_tests: [unique]}]}
    """,
}


def build_shop(root):
    """Every model is a view, so a change to a raw table needs no second dbt run."""
    project = make_project(root, FILES, HEALTHY)
    project.dbt("build", expect=0)
    return project


def retest(project, sql=""):
    """Change the data, then leave the results that `dbt test` would, without its seconds of start-up."""
    if sql:
        project.sql(sql)
    path = project.root / "target" / "run_results.json"
    run = json.loads(path.read_text())
    run["metadata"] |= {"invocation_id": str(uuid.uuid4()), "generated_at": datetime.now(UTC).isoformat()}
    for result in run["results"]:
        if result["unique_id"].startswith("test."):
            failures = len(project.sql(result["compiled_code"]))
            result |= {"status": "fail" if failures else "pass", "failures": failures}
    path.write_text(json.dumps(run))


def settings_for(project, address=None, **env):
    return load_settings(project.root, env | ({"TEMPORAL_ADDRESS": address} if address else {}))


@contextmanager
def dev_server(home):
    server = DevServer(asyncio.run(find_cli()), home)
    try:
        asyncio.run(server.ready())
        yield server
    finally:
        server.stop()


@contextmanager
def python_process(*arguments, env=None, **options):
    """A Python process that does not outlive the block."""
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1]), **(env or {})}
    with subprocess.Popen([sys.executable, *map(str, arguments)], env=env, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def listening(address):
    host, _, port = address.rpartition(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


async def eventually(condition, seconds=90):
    """Poll a function, plain or async, until it returns something true. Returns that."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if asyncio.iscoroutine(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.05)


def handle_of(responder, case):
    return responder.client.get_workflow_handle(responder.store.progress(case.id).workflow_id)


def activities_in(history):
    """The names of the activities that a history scheduled."""
    scheduled = (event.activity_task_scheduled_event_attributes for event in history.events)
    return [each.activity_type.name for each in scheduled if each.activity_type.name]


def raw_bytes(history):
    """A history as the server holds it. In its JSON form, payloads are hidden by base64."""
    return b"".join(event.SerializeToString() for event in history.events)


def filed_incidents(store):
    with store.read() as connection:
        return {urn for (urn,) in connection.execute("SELECT urn FROM aspects WHERE name = 'incidentInfo'")}
