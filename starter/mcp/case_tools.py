"""The MCP tools that work on cases. A docstring here is what the agent reads.

Each call opens the project anew, so that between calls no lock is held and no Temporal server runs.
"""

import asyncio
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context
from pydantic import Field

from rootcase.cases.models.case import OPEN, DbtOptions, Event, Status
from rootcase.cases.scrub import scrub
from rootcase.cases.wording import too_late
from rootcase.errors import UserError
from rootcase.starter.actions import Actions, agrees
from rootcase.starter.mcp.case_view import CaseDetail, CaseSummary, detail, summary
from rootcase.starter.mcp.limits import Result, bounded

CaseId = Annotated[str, Field(min_length=1, max_length=100, description="A case's id, or the start of one.")]
MAX_PROGRESS = 500


class Investigated(Result):
    cases: list[CaseSummary] = Field(description="Empty when no check failed in the last dbt run.")
    resolved: list[str] = Field(description="The cases that were open, and whose checks now pass.")


class Cases(Result):
    total: int = Field(description="How many match, on all pages.")
    cases: list[CaseSummary]


class CaseTools:
    def __init__(self, project: Path, options: DbtOptions) -> None:
        self._project = project
        self._options = options

    async def investigate(self, context: Context[None, Any]) -> Investigated:
        """Find and grade the causes of the last dbt run's failures, and resolve the cases that now pass.

        It does not run dbt, and only reads the warehouse. Each case is filed in the catalog, and in Slack
        and GitHub where those are configured. Calling it again on the same run returns the same cases.
        """
        loop = asyncio.get_running_loop()
        told: list[Future[None]] = []

        def report(_: str, event: Event) -> None:
            message = scrub(f"{event.stage}: {event.text}")[:MAX_PROGRESS]
            progress = context.report_progress(len(told) + 1, message=message)
            told.append(asyncio.run_coroutine_threadsafe(progress, loop))

        def work() -> Investigated:
            actions = Actions(self._project)
            were_open = [case.id for case in actions.cases(OPEN)]
            found = actions.investigate(self._options, report)
            resolved = [case.id for case in actions.cases(["resolved"]) if case.id in were_open]
            return bounded(Investigated(cases=[summary(case) for case in found], resolved=resolved))

        result = await asyncio.to_thread(work)
        # Progress may not follow the result.
        await asyncio.gather(*map(asyncio.wrap_future, told), return_exceptions=True)
        return result

    def list_cases(
        self,
        status: Annotated[
            Status | Literal["open"] | None, Field(description="`open` is all but dismissed and resolved.")
        ] = None,
        limit: Annotated[int, Field(ge=1, le=50)] = 20,
        offset: Annotated[int, Field(ge=0)] = 0,
    ) -> Cases:
        """List the cases, newest first."""
        statuses = OPEN if status == "open" else [status] if status else None
        found = open_actions(self._project).cases(statuses)
        page = found[offset : offset + limit]
        return bounded(Cases(total=len(found), cases=[summary(case) for case in page]))

    def get_case(self, case_id: CaseId) -> CaseDetail:
        """Read one case: its causes and replays, open changes, what was ruled out, impact and remedies."""
        return bounded(detail(open_actions(self._project).case(case_id)))

    def give_verdict(
        self,
        case_id: CaseId,
        decision: Literal["acknowledge", "dismiss"],
        by: Annotated[str, Field(pattern=r"\S", max_length=100, description="The person who decided.")],
        reason: Annotated[str, Field(max_length=1000)] = "",
        invariants: Annotated[
            list[str] | None,
            Field(max_length=100, description="Ids from the case's `promotable`. Left out, all of them."),
        ] = None,
    ) -> CaseDetail:
        """Record the user's verdict. Call it only once they have decided, since the first verdict stands.

        `acknowledge` agrees with the finding, and promotes its invariants to assertions. `dismiss` closes
        the case, and promotes nothing.
        """
        if decision == "dismiss" and invariants:
            raise UserError("A dismissal promotes nothing.", "Leave out `invariants`, or acknowledge.")
        case, _ = open_actions(self._project).decide(
            case_id, decision, by=f"{by.strip()} via MCP", reason=reason, invariants=invariants
        )
        if not agrees(case, decision):
            raise UserError(too_late(case))
        return bounded(detail(case))


def open_actions(project: Path) -> Actions:
    """A client may start the server in any folder, where an empty answer would read as "all is well"."""
    actions = Actions(project, needs_dbt=False)
    if actions.unused and actions.settings.catalog.url is None:
        raise UserError(
            f"There is no dbt project in {actions.settings.project_dir}, and no case was opened there.",
            "Start the server with `rootcase mcp --project DIR`.",
        )
    return actions
