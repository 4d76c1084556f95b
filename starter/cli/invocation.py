"""One run of a command: its project, where its words go, and how it reports cases."""

import os
import shlex
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from rootcase.cases.models.case import Case, Event
from rootcase.cases.wording import count, listed
from rootcase.errors import UserError
from rootcase.starter.actions import Actions
from rootcase.starter.cli import logs
from rootcase.starter.cli.output import listing
from rootcase.starter.cli.output.page import Page
from rootcase.starter.cli.output.streams import Output
from rootcase.starter.cli.output.writeup import next_commands, write_up

WELL, FAILING, COULD_NOT = 0, 1, 2
MAX_WRITE_UPS = 5


class Invocation:
    def __init__(self, project: Path, out: Output) -> None:
        self.project = project
        self.out = out
        self.needs_dbt = True
        """Off for a command that also works on DataHub's metadata alone."""
        self.log_file: Path | None = None
        self.reporting: str | None = None

    @cached_property
    def actions(self) -> Actions:
        return Actions(self.project, needs_dbt=self.needs_dbt)

    def working_actions(self) -> Actions:
        """The actions, for a command that runs workflows: libraries' warnings now go to the log file."""
        if self.log_file is None:
            self.log_file = logs.keep_in(self.actions.settings.ensure_home())
        return self.actions

    def on_event(self, case_id: str, event: Event) -> None:
        if (heading := self._heading(case_id)) != self.reporting:
            self.reporting = heading
            self.out.progress("case", heading)
        self.out.progress(event.stage, event.text)

    def _heading(self, case_id: str) -> str:
        """A case may yet join another or be discarded, so its id is shown only once that is settled."""
        try:
            case, progress = self.actions.store().load(case_id)
        except UserError:
            return "discarded"
        if progress.outcome and not progress.joined:
            return case_id
        return f"for {listed([check.name for check in case.checks])}"

    def report(self, page: Page, found: Sequence[Case], resolved: Sequence[str] = ()) -> None:
        """The cases that a run ended in, and what a person can do about them."""
        if resolved:
            page.heading(f"Resolved, since the checks pass again: {listed(resolved, 10)}.", "green")
        if found and not page.lines:
            page.verbatim("")
        for case in found[:MAX_WRITE_UPS]:
            write_up(page, case)
            next_commands(page, case, self.spell)
        if rest := found[MAX_WRITE_UPS:]:
            page.heading(f"And {count(len(rest), 'more case')}, for `rootcase show ID`:")
            listing.cases(page, rest)
        if any(case.status == "awaiting_verdict" for case in found) and self.actions.embedded:
            page.gap()
            page.say("A case waits for its verdict with nothing running.", "dim", indent=0)
            page.say("Timers and Temporal's UI need `rootcase serve`.", "dim", indent=0)
        elif found and self.actions.ui_url:
            page.heading(f"Temporal's UI: {self.actions.ui_url}", "dim")

    def resolved(self, were_open: Sequence[str]) -> list[str]:
        now_resolved = {case.id for case in self.actions.cases(["resolved"])} if were_open else set()
        return [case_id for case_id in were_open if case_id in now_resolved]

    def spell(self, command: str) -> str:
        # `./run` sets this, since `rootcase` is then not on the user's PATH.
        program = shlex.quote(os.environ.get("ROOTCASE_COMMAND") or "rootcase")
        elsewhere = self.project.resolve() != Path.cwd()
        return f"{program} {command}" + (f" --project {shlex.quote(str(self.project))}" if elsewhere else "")
