"""Every result that DataHub has reported, so that repeats are known and order can be told."""

import hashlib
from dataclasses import astuple, dataclass

from rootcase.cases.store import Store
from rootcase.cases.store.databases.protocol import NO_LIMIT, placeholders

KEPT_PASSES = 20
"""For each subject. Failures are all kept, so that a replayed one never opens a second case."""
_COLUMNS = "subject, run, failed, ran_ms, logged_ms, check_id, case_id"


@dataclass(frozen=True)
class Result:
    subject: str
    """An assertion, a pipeline run or a dataset. For a result that `investigate` read, the dbt id."""
    run: str
    failed: bool
    ran_ms: int | None
    """When it ran. An entity change event does not say."""
    logged_ms: int
    """When DataHub took it in."""
    check_id: str | None = None
    case_id: str | None = None

    @property
    def at_ms(self) -> int:
        return self.ran_ms or self.logged_ms


def run_key(run_id: str) -> str:
    """Stands for a run's id, which is free text."""
    return hashlib.sha256(run_id.encode(errors="replace")).hexdigest()[:16]


def add(store: Store, result: Result) -> None:
    """A repeat only fills in what the first delivery lacked."""
    with store.transaction() as db:
        db.execute(
            f"INSERT INTO results ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (subject, run, failed) DO UPDATE SET"
            " ran_ms = coalesce(results.ran_ms, excluded.ran_ms),"
            " check_id = coalesce(results.check_id, excluded.check_id),"
            " case_id = coalesce(results.case_id, excluded.case_id)",
            astuple(result),
        )
        db.execute(
            "DELETE FROM results WHERE rowid IN (SELECT rowid FROM results WHERE subject = ? AND failed = 0"
            " ORDER BY coalesce(ran_ms, logged_ms) DESC LIMIT ? OFFSET ?)",
            (result.subject, NO_LIMIT, KEPT_PASSES),
        )


def of(store: Store, *names: str) -> list[Result]:
    """The results of these subjects or checks, in the order in which they arrived."""
    marks = placeholders(names)
    with store.read() as db:
        rows = db.execute(
            f"SELECT {_COLUMNS} FROM results WHERE subject IN ({marks}) OR check_id IN ({marks})"
            " ORDER BY rowid",
            names * 2,
        ).fetchall()
    return [Result(subject, run, bool(failed), *rest) for subject, run, failed, *rest in rows]


def latest(results: list[Result]) -> Result | None:
    """Two results are compared on a clock that both have. In a tie, the later arrival is the newer."""
    newest = None
    for result in results:
        if newest is None:
            newest = result
        elif result.ran_ms is not None and newest.ran_ms is not None:
            newest = result if result.ran_ms >= newest.ran_ms else newest
        elif result.logged_ms >= newest.logged_ms:
            newest = result
    return newest
