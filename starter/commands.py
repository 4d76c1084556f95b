"""What each command does and prints. One that can end in several ways returns its exit status."""

import os
import shlex
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from rootcase.cases.case import OPEN, AssertionResult, Case, DbtOptions, Event
from rootcase.cases.errors import UserError
from rootcase.cases.wording import count, label, listed, too_late
from rootcase.starter import incident, listing, logs
from rootcase.starter.desk import Desk, agrees
from rootcase.starter.output import Output
from rootcase.starter.page import Page
from rootcase.starter.writeup import next_commands, write_up, write_verdict
from rootcase.starter.writeup_actions import write_audit

WELL, FAILING, COULD_NOT = 0, 1, 2
MAX_WRITE_UPS = 5
MAX_REASONS = 10


class Commands:
    def __init__(self, project: Path, out: Output) -> None:
        self.project = project
        self.out = out
        self.needs_dbt = True
        """Commands that also work on DataHub's metadata alone switch this off before they use the desk."""
        self.log_file: Path | None = None
        self._reporting: str | None = None

    @cached_property
    def desk(self) -> Desk:
        return Desk(self.project, needs_dbt=self.needs_dbt)

    def working_desk(self) -> Desk:
        """The desk, for a command that runs workflows: libraries' warnings now go to the log file."""
        if self.log_file is None:
            self.log_file = logs.keep_in(self.desk.settings.ensure_home())
        return self.desk

    def dbt(
        self, profiles_dir: str | None, profile: str | None, target: str | None, target_path: str | None
    ) -> DbtOptions:
        self.needs_dbt &= not target_path  # Artifacts from any folder will do.
        return DbtOptions(profiles_dir=profiles_dir, profile=profile, target=target, target_path=target_path)

    def baseline(self, options: DbtOptions) -> int:
        recorded = self.desk.baseline(options)
        self.out.answer(recorded.model_dump())
        by_reason: dict[str, list[str]] = {}
        for asset, reason in recorded.left_out.items():
            by_reason.setdefault(reason, []).append(label(asset))
        for reason, names in list(by_reason.items())[:MAX_REASONS]:
            self.out.note(f"Left out {listed(names)}, because {reason.rstrip('.')}.")
        if len(by_reason) > MAX_REASONS:
            self.out.note(f"{count(len(recorded.left_out), 'asset')} were left out. --json lists them all.")
        with self.out.page() as page:
            if not recorded.assets:
                page.say("Nothing was recorded. Run this after a healthy `dbt build`.", indent=0)
                return FAILING
            learned = f"{count(recorded.invariants, 'invariant')} of {count(recorded.tables, 'table')}"
            page.say(f"Recorded {count(len(recorded.assets), 'asset')}, with {learned}.", "green", indent=0)
            if recorded.dropped:
                page.heading("No longer true, and dropped:")
            for statement in recorded.dropped:
                page.bullet(statement)
        return WELL

    def investigate(self, options: DbtOptions, dbt_cloud_run: int | None = None) -> int:
        self.needs_dbt &= dbt_cloud_run is None
        desk = self.working_desk()
        were_open = [case.id for case in desk.cases(OPEN)]
        found = desk.investigate(options, self.on_event, dbt_cloud_run)
        resolved = self._resolved(were_open)
        if found and not self._reporting:
            self.out.note("This dbt run was investigated before. For a new search, run dbt again first.")
        self.out.answer(incident.incidents(found) | {"resolved": resolved})
        with self.out.page() as page:
            if not found:
                page.say("No check failed in the last dbt run.", "green", indent=0)
            self.report(page, found, resolved)
        return FAILING if found else WELL

    def cases(self, only_open: bool) -> None:
        self.needs_dbt = False
        found = self.desk.cases(OPEN if only_open else None)
        if self.desk.unused:
            self.out.note(f"There is no dbt project in {self.project.resolve()}. --project DIR names one.")
        self.out.answer(incident.incidents(found))
        with self.out.page() as page:
            listing.cases(page, found, only_open)

    def show(self, case_id: str, sql: bool) -> None:
        self.needs_dbt = False
        case = self.desk.case(case_id)
        queries = self.desk.store().queries(case.id)
        self.out.answer(incident.detailed(case, queries))
        with self.out.page() as page:
            if sql:
                listing.script(page, case, queries)
            else:
                write_up(page, case)
                write_audit(page, case.audit)
                next_commands(page, case, self._spell)

    def decide(
        self,
        case_id: str,
        decision: Literal["acknowledge", "dismiss"],
        *,
        by: str | None = None,
        reason: str = "",
        invariants: Sequence[str] | None = None,
    ) -> int:
        self.needs_dbt = False
        case_id = self.desk.case(case_id).id
        case, won = self.working_desk().decide(case_id, decision, by=by, reason=reason, invariants=invariants)
        result = incident.incident(case) | {"verdict_won": won}
        if not agrees(case, decision):
            self.out.answer(result | {"error": too_late(case)})
            self.out.error(too_late(case))
            return COULD_NOT
        if not won:
            self.out.note(too_late(case))
        self.out.answer(result)
        with self.out.page() as page:
            write_verdict(page, case)
            next_commands(page, case, self._spell)
        return WELL

    def validate(self, options: DbtOptions) -> int:
        desk = self.working_desk()
        were_open = [case.id for case in desk.cases(OPEN)]
        return self._validated(*desk.validate(options, self.on_event), were_open)

    def ingest(self, options: DbtOptions) -> int:
        desk = self.working_desk()
        were_open = [case.id for case in desk.cases(OPEN)]
        done = desk.ingest(options, self.on_event)
        found = [desk.case(case_id) for case_id in done.cases]
        none = "No promoted assertion is on the tables of this run."
        status = self._validated(done.results, found, were_open, done.problem, none)
        return max(status, FAILING if found else WELL)

    def _validated(
        self,
        results: list[AssertionResult],
        found: list[Case],
        were_open: list[str],
        problem: str | None = None,
        if_none: str = "",
    ) -> int:
        resolved = self._resolved(were_open)
        promotions = {each.urn: each for each in self.desk.store().promotions(active_only=False)}
        ran = [incident.assertion(promotions[result.urn]) | result.model_dump() for result in results]
        errors = [result.error for result in results if result.error is not None]
        problem = f"{count(len(errors), 'assertion')} could not run. {errors[0]}" if errors else problem
        self.out.answer(
            {"assertions": ran, "resolved": resolved}
            | incident.incidents(found)
            | ({"error": problem} if problem else {})
        )
        with self.out.page() as page:
            if if_none and not results:
                page.say(if_none, indent=0)
            else:
                listing.results(page, results, promotions)
            self.report(page, found, resolved)
        if problem:
            self.out.error(problem)
            return COULD_NOT
        return WELL if all(result.passed for result in results) else FAILING

    def assertions(self, everything: bool) -> None:
        promotions = self.desk.store().promotions(active_only=not everything)
        self.out.answer({"assertions": [incident.assertion(promotion) for promotion in promotions]})
        with self.out.page() as page:
            listing.assertions(page, promotions)

    def retire(self, urn: str) -> None:
        promotion = self.working_desk().retire(urn)
        self.out.answer(incident.assertion(promotion))
        with self.out.page() as page:
            page.say("Retired. `rootcase validate` no longer runs:", indent=0)
            listing.assertions(page, [promotion])

    def on_event(self, case_id: str, event: Event) -> None:
        if (heading := self._heading(case_id)) != self._reporting:
            self._reporting = heading
            self.out.progress("case", heading)
        self.out.progress(event.stage, event.text)

    def _heading(self, case_id: str) -> str:
        """A case may yet join another or be discarded, so its id is shown only once that is settled."""
        try:
            case, progress = self.desk.store().load(case_id)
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
            next_commands(page, case, self._spell)
        if rest := found[MAX_WRITE_UPS:]:
            page.heading(f"And {count(len(rest), 'more case')}, for `rootcase show ID`:")
            listing.cases(page, rest)
        if any(case.status == "awaiting_verdict" for case in found) and self.desk.embedded:
            page.gap()
            page.say("A case waits for its verdict with nothing running.", "dim", indent=0)
            page.say("Timers and Temporal's UI need `rootcase serve`.", "dim", indent=0)
        elif found and self.desk.ui_url:
            page.heading(f"Temporal's UI: {self.desk.ui_url}", "dim")

    def _resolved(self, were_open: Sequence[str]) -> list[str]:
        now_resolved = {case.id for case in self.desk.cases(["resolved"])} if were_open else set()
        return [case_id for case_id in were_open if case_id in now_resolved]

    def _spell(self, command: str) -> str:
        # `./run` sets this, since `rootcase` is then not on the user's PATH.
        program = shlex.quote(os.environ.get("ROOTCASE_COMMAND") or "rootcase")
        elsewhere = self.project.resolve() != Path.cwd()
        return f"{program} {command}" + (f" --project {shlex.quote(str(self.project))}" if elsewhere else "")
