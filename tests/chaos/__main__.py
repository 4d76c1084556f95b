"""PYTHONPATH=tests python -m chaos --seed 1"""

import argparse
import asyncio
import json
import logging
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path


def main():
    parser = argparse.ArgumentParser("chaos", description="Run incidents under faults, and audit the result.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--incidents", type=int, default=200)
    parser.add_argument("--lanes", type=int, default=12, help="the incidents that are under way at once")
    parser.add_argument(
        "--patience", type=float, default=300, help="give up after so many seconds of standstill"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the project and the logs")
    parser.add_argument(
        "--postgres", action="store_true", help="keep the cases in PostgreSQL, and kill it too"
    )
    given = parser.parse_args()
    if not 1 <= given.lanes <= given.incidents <= 1000:
        parser.error("give 1 to 1,000 incidents, and no more lanes than incidents")
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists; name a new folder")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("chaos").setLevel(logging.INFO)

    from rootcase.telemetry import opt_out

    opt_out.switch_off()
    from chaos.audit import audit
    from chaos.run import run
    from chaos.watch import has_fix
    from support.postgres import running_postgres

    started, enough = time.monotonic(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: enough.set())
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_postgres() if given.postgres else nullcontext() as postgres,
    ):
        folder = (given.keep or Path(scratch)).resolve()
        end = asyncio.run(
            run(folder, given.seed, given.incidents, given.lanes, given.patience, enough.is_set, postgres)
        )
    problems = audit(end)
    report = {
        "seed": given.seed,
        "seconds": round(time.monotonic() - started),
        "accepted": {
            "deliveries": end.deliveries,
            "failures": len(end.failures),
            "verdicts": len(end.verdicts),
        },
        "cases": Counter(case["grade"] for case in end.cases),
        "tested patches": sum(map(has_fix, end.cases)),
        "written": {
            name: len(getattr(end, name))
            for name in ("incidents", "documents", "messages", "issues", "comments", "pulls")
        },
        "landed": dict(sorted(end.landed.items())),
        "problems": problems,
    }
    print(json.dumps(report, indent=1))
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main())
