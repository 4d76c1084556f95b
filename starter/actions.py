"""What can be done with one project, as plain calls. The command line and the Python API share it."""

import asyncio
import getpass
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from rootcase.cases.models.audit import refuse_verdict
from rootcase.cases.models.case import (
    OPEN,
    AssertionResult,
    Case,
    DbtOptions,
    Event,
    Promotion,
    Status,
    Verdict,
)
from rootcase.cases.models.proposal import Decision, Proposal
from rootcase.cases.store import Store, has_store, open_store
from rootcase.cases.store.tables import arrivals
from rootcase.config.settings import load_settings
from rootcase.errors import UserError, WarehouseChanged, no_project
from rootcase.patrolling.history import Pass
from rootcase.starter.pii_marks import notice_marks
from rootcase.telemetry import opt_out

if TYPE_CHECKING:
    from rootcase.activities.messages import CatalogEvent
    from rootcase.preview.checkout import Base
    from rootcase.preview.report import Preview
    from rootcase.proof.baseline.recorder import Recorded
    from rootcase.runtime.client import Responder
    from rootcase.runtime.ingesting import Ingested

OnEvent = Callable[[str, Event], None]
T = TypeVar("T")


class Actions:
    """Reads go straight to the store. Only a call that needs a workflow starts Temporal."""

    def __init__(self, project: Path, *, needs_dbt: bool = True) -> None:
        """Without `needs_dbt`, any folder will do: its cases come from DataHub."""
        project = project.expanduser()
        if not project.is_dir():
            raise no_project(project.resolve())
        self.settings = load_settings(project)
        if needs_dbt and not self.settings.has_project:
            raise no_project(project.resolve())
        self._store: Store | None = None
        self.embedded = False
        """Whether the last call started a Temporal server, and stopped it again."""
        self.ui_url: str | None = None
        """The UI of the server that the last call used, if that is still running."""

    def store(self) -> Store:
        # A pool is worth keeping. A file is looked for anew, since the home may be deleted between calls.
        if self._store is None or self.settings.store.url is None:
            first, self._store = self._store is None, open_store(self.settings)
            if first:
                notice_marks(self.settings, self._store)
        return self._store

    @property
    def unused(self) -> bool:
        """Whether this is a folder with neither a dbt project nor cases, which looking must not litter."""
        return not self.settings.has_project and not has_store(self.settings)

    def cases(self, statuses: Sequence[Status] | None = None) -> list[Case]:
        return [] if self.unused else self.store().list(statuses)

    def case(self, case_id: str) -> Case:
        if self.unused:
            raise UserError(
                f"There is no dbt project in {self.settings.project_dir}, and no case was opened there.",
                "Run this in the project's folder, or name it with --project DIR.",
            )
        return self.store().get(case_id)

    def investigate(
        self,
        options: DbtOptions,
        on_event: OnEvent | None = None,
        dbt_cloud_run: int | None = None,
        on_found: Callable[[list[Case]], None] = lambda _: None,
    ) -> list[Case]:
        """`on_found` gets the cases before the baseline is brought up to date."""
        from rootcase.runtime.embedded.download import is_at_hand

        if dbt_cloud_run is not None:
            from rootcase.connectors.dbt_cloud import fetch_run

            options = options.model_copy(update={"target_path": str(fetch_run(self.settings, dbt_cloud_run))})
        if options.state:
            from rootcase.warehouse.dbt.project import read_state

            read_state(self.settings.project_dir / Path(options.state).expanduser())
        if not (is_at_hand(self.settings.temporal.cli) or self.cases()):
            self._check_input(options)
        found = self._run(lambda responder: responder.investigate(options, on_event))
        on_found(found)
        from rootcase.activities.learning import learn_from_run

        learn_from_run(self.settings, self.store(), options)
        return found

    def baseline(self, options: DbtOptions) -> "Recorded":
        from rootcase.activities.learning import record

        return _giving_way(lambda: record(self.settings, self.store(), options))

    def check(self, options: DbtOptions, base: "Base | str | None" = None) -> "Preview":
        opt_out.switch_off()
        from rootcase.preview.check import check

        return _giving_way(lambda: check(self.settings, self.store(), options, base))

    def validate(
        self, options: DbtOptions, on_event: OnEvent | None = None
    ) -> tuple[list[AssertionResult], list[Case]]:
        if not self.store().promotions():
            return [], []
        return self._run(lambda responder: responder.validate(options, on_event))

    def ingest(self, options: DbtOptions, on_event: OnEvent | None = None) -> "Ingested":
        """What `serve` does when dbt leaves new results."""
        opt_out.switch_off()
        from rootcase.activities.intake.dbt_options import portable, restored
        from rootcase.runtime.ingesting import take_in
        from rootcase.warehouse.dbt.activity import DbtFolder

        root, store = self.settings.project_dir, self.store()
        options = restored(portable(options, root), root)
        folder = DbtFolder(root, options)
        if not (found := folder.arrivals()):
            raise UserError(
                f"There are no results of a dbt run in {folder.target_dir}.",
                "Run this straight after `dbt build`, `run`, `test` or `source freshness`.",
            )
        batch = [each for each in found if each is found[-1] or not arrivals.is_done(store, each)]
        arrivals.finish(store, batch)  # So that a watch on this project leaves them to us.
        try:
            return self._run(lambda responder: take_in(responder, batch, options, on_event))
        except BaseException:
            arrivals.reopen(store, batch)
            raise

    def require_catalog(self) -> None:
        if self.unused and not self.settings.catalog.url:
            raise UserError(
                f"There is no dbt project in {self.settings.project_dir}, and no catalog.",
                "Load one with `rootcase catalog import FILE`, set DATAHUB_GMS_URL, or use --project DIR.",
            )

    def patrol(self, options: DbtOptions, on_event: OnEvent | None = None) -> tuple[Pass, list[Case]]:
        """One pass, and the open cases that have its alarms, the most serious first."""
        self.require_catalog()
        opt_out.switch_off()
        from rootcase.patrolling.activities import make_pass, unfiled
        from rootcase.patrolling.priority import rank

        store = self.store()
        made = make_pass(self.settings, store, options, "command")
        if made.error:
            raise UserError(f"Nothing was patrolled, and no case was changed. {made.error}")
        if made.resolved or unfiled(store):
            self._run(lambda responder: responder.patrol(made, options, on_event))
        ids = {id_ for each in made.opened + made.ongoing for id_ in store.load(each)[1].outcome or [each]}
        return made, sorted((case for case in store.list(OPEN) if case.id in ids), key=rank)

    def run_checks(self, selects: Mapping[str, str], options: DbtOptions) -> list[Case]:
        opt_out.switch_off()
        from rootcase.activities.intake.own_checks import from_own_checks

        alarms = from_own_checks(self.settings, self.store(), options, selects)
        return (
            self._run(lambda responder: responder.respond(alarms)) if alarms.cases or alarms.passing else []
        )

    def take(self, event: "CatalogEvent", on_event: OnEvent | None = None) -> list[Case]:
        return self._run(lambda responder: responder.take(event, on_event))

    def retire(self, urn: str) -> Promotion:
        return self._run(lambda responder: responder.retire(urn))

    def decide(
        self,
        case_id: str,
        decision: Literal["acknowledge", "dismiss"],
        *,
        by: str | None = None,
        reason: str = "",
        invariants: Sequence[str] | None = None,
    ) -> tuple[Case, bool]:
        """Give a verdict. False when it came too late; `too_late` then says why."""
        case = self.case(case_id)
        if case.status not in ("investigating", "awaiting_verdict"):
            with self.store().edit(case.id) as (case, _):
                refuse_verdict(case, decision, _storable(by or _user()))
            return case, False
        verdict = Verdict(
            decision=decision,
            by=_storable(by or _user()),
            reason=_storable(reason),
            invariants=None if invariants is None else [_storable(id_) for id_ in invariants],
        )
        return self._run(lambda responder: responder.give_verdict(case.id, verdict))

    def answer(
        self,
        case_id: str,
        proposal: str,
        decision: Literal["approve", "reject"],
        *,
        by: str | None = None,
        reason: str = "",
    ) -> tuple[Proposal, bool]:
        """Decide on a proposal, and wait for the outcome. False when another decision came first."""
        by, reason = _storable(by or _user()), _storable(reason)
        sent = Decision(proposal=proposal, decision=decision, by=by, reason=reason)
        return self._run(lambda responder: responder.give_decision(case_id, sent))

    def _check_input(self, options: DbtOptions) -> None:
        """On first use Temporal may have to be downloaded. Bad input should not wait for that."""
        from rootcase.activities.intake.opening import from_dbt_run

        from_dbt_run(self.settings, self.store(), options)

    def _run(self, work: Callable[["Responder"], Awaitable[T]]) -> T:
        opt_out.switch_off()
        from rootcase.worker import connect

        async def connected() -> T:
            async with connect(self.settings) as responder:
                self.embedded = responder.embedded
                self.ui_url = None if responder.embedded else responder.ui_url
                return await work(responder)

        if not _loop_is_running():
            return _giving_way(lambda: asyncio.run(connected()))
        # As in a notebook, where this thread already has an event loop.
        with ThreadPoolExecutor(1) as thread:
            return _giving_way(lambda: thread.submit(asyncio.run, connected()).result())


def _giving_way(work: Callable[[], T]) -> T:
    """Starts again when dbt comes to write. Opening the warehouse then waits until it is done."""
    while True:
        with suppress(WarehouseChanged):
            return work()


def agrees(case: Case, decision: str) -> bool:
    return case.verdict is not None and case.verdict.decision == decision


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user id may have no name.
        return "unknown"


def _storable(text: str) -> str:
    """Bytes in an argument that were not valid text arrive as surrogates, which JSON refuses."""
    return text.encode(errors="replace").decode()
