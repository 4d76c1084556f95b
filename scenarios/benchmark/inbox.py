"""The console's inbox and analytics over HTTP, with 10,000 stored cases."""

import asyncio
import random
import socket
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

import aiohttp
from temporalio.client import Client

from rootcase.cases.models.case import (
    AssetContext,
    Case,
    Context,
    Cost,
    Diagnosis,
    Event,
    Status,
    Verdict,
    now,
)
from rootcase.cases.models.finding import Cause, Check, Evidence, Invariant, Replay, RuledOut
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.config.settings import Settings, load_settings
from rootcase.console.api.access import token_of
from rootcase.console.app import Console
from rootcase.console.listening import listening
from rootcase.errors import UserError
from rootcase.runtime.client import Responder
from rootcase.scenarios.benchmark import Measurement

CASES, DAYS, TABLES, ROUNDS, SEED = 10_000, 365, 400, 5, 8
TARGET_SECONDS = 0.3
_STATUSES: dict[Status, int] = {
    "investigating": 1,
    "awaiting_verdict": 6,
    "acknowledged": 8,
    "dismissed": 15,
    "resolved": 70,
}
_STAGES = ("intake", "evidence", "verification", "context", "diagnosis", "write-back")
_QUERIES: dict[str, Callable[[Case], bool]] = {
    "": lambda case: True,
    "limit=500": lambda case: True,
    "status=awaiting_verdict": lambda case: case.status == "awaiting_verdict",
    "status=resolved&grade=unexplained": lambda case: case.status == "resolved" and not case.causes,
    "q=raw.table_007": lambda case: any(cause.asset.endswith("raw.table_007") for cause in case.causes),
    "q=copies+nowhere": lambda case: False,
}


def run(folder: Path, cases: int = CASES) -> Measurement:
    settings = load_settings(folder, {})
    store = Store(settings.ensure_home())
    expected, size = dict.fromkeys(_QUERIES, 0), 0
    with store.transaction():
        for case in _cases(cases):
            store.put(case, Progress())
            size += len(case.model_dump_json())
            for query, matches in _QUERIES.items():
                expected[query] += matches(case)
    runs, analytics = asyncio.run(_ask(settings, store, expected))
    return Measurement(
        f"the inbox over HTTP, with {cases:,} stored cases",
        runs,
        TARGET_SECONDS,
        {"cases": cases, "bytes_a_case": size // cases, "analytics_seconds": round(median(analytics), 3)},
    )


async def _ask(settings: Settings, store: Store, expected: dict[str, int]) -> tuple[list[float], list[float]]:
    # Reading needs no Temporal, so this client never connects.
    app = Console(Responder(await Client.connect("127.0.0.1:0", lazy=True), settings, store, ""))
    runs: list[float] = []
    analytics: list[float] = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        signed = {"Authorization": f"Bearer {token_of(settings).get_secret_value()}"}
        client = aiohttp.ClientSession(url, headers=signed, raise_for_status=True)
        async with listening(app, listener), client as http:

            async def timed(path: str, times: list[float], field: str, right: int) -> Any:
                started = time.perf_counter()
                answer = await (await http.get(path)).json()
                times.append(time.perf_counter() - started)
                if answer[field] != right:
                    raise UserError(f"{path} counted {answer[field]:,} cases, and there are {right:,}.")
                return answer

            for _ in range(ROUNDS):
                for query, total in expected.items():
                    page = await timed(f"/api/inbox?{query}", runs, "total", total)
                    if page["next_cursor"]:
                        await timed(f"/api/inbox?{query}&cursor={page['next_cursor']}", runs, "total", total)
                await timed(f"/api/analytics?days={DAYS + 1}", analytics, "cases", expected[""])
    return runs, analytics


def _cases(number: int) -> Iterator[Case]:
    chance, today = random.Random(SEED), now()
    for _ in range(number):
        yield _case(chance, today - timedelta(days=chance.uniform(0, DAYS)))


def _case(chance: random.Random, opened: datetime) -> Case:
    [status] = chance.choices(list(_STATUSES), list(_STATUSES.values()))
    table = f"table_{int(TABLES * chance.random() ** 2):03d}"
    kinds = ["model"] * chance.randint(0, 30) + ["exposure"] * chance.randint(0, 2)
    downstream = [_asset(kind, f"{kind}_{chance.randrange(5000)}") for kind in kinds]
    checks = [
        Check(id=f"test.shop.{name}", kind="test", name=name, assets=[f"model.shop.fct_{table}"])
        for name in (f"totals_match_{table}_{number}" for number in range(chance.randint(1, 4)))
    ]
    explained = status != "investigating" and chance.random() < 0.85
    causes = [_cause(table, checks, downstream)] if explained else []
    seconds = {stage: chance.uniform(1, 2) + 2 * number for number, stage in enumerate(_STAGES)}
    verdict = None
    if status not in ("investigating", "awaiting_verdict"):
        verdict = Verdict(decision="dismiss" if status == "dismissed" else "acknowledge", by="oncall")
        seconds["verdict"] = chance.uniform(60, 7200)
    if status == "resolved":
        seconds["resolution"] = chance.uniform(7200, 86_400)
    sentence = f"The totals of fct_{table} differ from their sources since the load of {opened:%Y-%m-%d}."
    return Case(
        id=f"{chance.getrandbits(48):012x}",
        status=status,
        grade="proven" if causes else "unexplained",
        opened_at=opened,
        checks=checks,
        evidence=[
            Evidence(
                check=check.id,
                failing_rows=chance.randint(1, 5000),
                columns=["order_id", "day", "gap"],
                sample=[[chance.getrandbits(24), f"{opened:%Y-%m-%d}", chance.random()] for _ in range(10)],
            )
            for check in checks
        ],
        causes=causes,
        ruled_out=[
            RuledOut(asset=each.id, suspicion="New nulls", reason=sentence) for each in downstream[:5]
        ],
        context=Context(blast_radius=downstream, owners=[f"team_{chance.randrange(20)}"]),
        diagnosis=Diagnosis(
            root_cause=sentence, mechanism=sentence, impact=sentence, next_step=sentence, author="template"
        ),
        verdict=verdict,
        cost=Cost(warehouse_queries=chance.randint(10, 200), write_backs=chance.randint(1, 3)),
        timeline=[
            Event(at=opened + timedelta(seconds=after), stage=stage, text=sentence)
            for stage, after in seconds.items()
        ],
    )


def _asset(kind: str, name: str) -> AssetContext:
    urn = f"urn:li:dataset:(urn:li:dataPlatform:dbt,shop.main.{name},PROD)"
    return AssetContext(id=f"{kind}.shop.{name}", urn=urn, name=name, type=kind, hops=2, owners=["analytics"])


def _cause(table: str, checks: list[Check], downstream: list[AssetContext]) -> Cause:
    asset = f"source.shop.raw.{table}"
    sql = f"select id from raw.{table} group by id having count(*) > 1"
    rule = Invariant(asset=asset, rule="unique", basis="structural", statement="id is unique", sql=sql)
    return Cause(
        asset=asset,
        column="id",
        kind="duplicates",
        grade="proven",
        summary=f"raw.{table} holds extra copies of rows that share an id.",
        path=[asset, *(each.id for each in downstream[:4]), checks[0].id],
        invariants=[rule],
        repair_sql={asset: f"select distinct * from raw.{table}"},
        replays=[Replay(check=check.id, before=120, after=0, passes=True) for check in checks],
    )
