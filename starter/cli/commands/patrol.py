"""Look for the failures that trip no check, and the models they threaten."""

from collections.abc import Sequence
from typing import Annotated

import typer

from rootcase.cases.models.alarm import Unchecked
from rootcase.cases.models.case import Case, DbtOptions
from rootcase.cases.wording import count, label, listed
from rootcase.patrolling import history
from rootcase.patrolling.history import Pass
from rootcase.starter import incident_json
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import FAILING, WELL, Invocation
from rootcase.starter.cli.output.page import Page

MAX_LINES = 20


@command(needs_dbt=False)
def main(
    run: Invocation,
    dbt: DbtOptions,
    past: Annotated[bool, typer.Option("--history", help="List the latest passes, and make none.")] = False,
) -> int:
    if past:
        return _history(run)
    run.actions.require_catalog()
    made, found = run.working_actions().patrol(dbt, run.on_event)
    run.out.answer(incident_json.incidents(found) | made.model_dump(mode="json", exclude={"error"}))
    new = [case for case in found if case.id in made.opened]
    with run.out.page() as page:
        page.say(f"Patrolled {count(made.models, 'model')} and {count(made.datasets, 'dataset')}.", indent=0)
        for text in made.notes:
            page.say(text, "yellow", indent=0)
        run.report(page, new, made.resolved)
        _ranking(page, found, made)
        _silenced(page, made)
        _unchecked(page, made.unchecked)
    return FAILING if found else WELL


def _history(run: Invocation) -> int:
    actions = run.actions
    passes = [] if actions.unused else history.passes(actions.store())
    run.out.answer({"passes": [made.model_dump(mode="json") for made in passes]})
    with run.out.page() as page:
        if not passes:
            page.say("No passes yet. `rootcase patrol` makes one.", indent=0)
        for made in passes[:MAX_LINES]:
            outcome = (
                f"{count(sum(made.alarms.values()), 'alarm')}; {len(made.opened)} opened, "
                f"{len(made.resolved)} resolved, {made.unchecked_count} not checked"
            )
            page.hang(f"{made.at.astimezone():%Y-%m-%d %H:%M}  {made.trigger:<9}", made.error or outcome)
    return WELL


def _ranking(page: Page, found: Sequence[Case], made: Pass) -> None:
    if not found:
        page.heading("Nothing to file.", "green")
        return
    page.heading(f"{count(len(found), 'open incident')}, by severity and reach:")
    for case in found:
        models = [reach.name or label(reach.model) for reach in case.threatened]
        threat = f" Threatens {listed(models)}." if models else ""
        summary = case.alarms[0].summary if case.alarms else case.checks[0].name
        if len(case.alarms) > 1:
            summary += f" With {count(len(case.alarms) - 1, 'more alarm')}."
        state = "new" if case.id in made.opened else "open"
        page.hang(f"  {case.id}  {case.severity or '':<9}{state:<5}", summary + threat)


def _silenced(page: Page, made: Pass) -> None:
    if made.silenced:
        page.heading("Not filed:")
    for each in made.silenced[:MAX_LINES]:
        word = "Muted" if each.by == "mute" else "Unless it grows, left"
        page.bullet(f"{each.alarm.summary} {word} until {each.until:%Y-%m-%d}: {each.reason}")
    _more(page, len(made.silenced))


def _unchecked(page: Page, gaps: Sequence[Unchecked]) -> None:
    places: dict[tuple[str, str], dict[str, None]] = {}
    for gap in gaps:
        place = ".".join(filter(None, (label(gap.origin or ""), gap.column)))
        # Without the part that names its table, one reason covers many.
        why = gap.reason.rpartition("could not be checked: ")[2]
        if why.startswith(f"{place} "):
            why = f"it{why.removeprefix(place)}"
        places.setdefault(((gap.detector or "health").replace("_", " "), why), {})[place] = None
    if places:
        page.heading("Could not be checked:", "bold yellow")
    for (what, reason), names in list(places.items())[:MAX_LINES]:
        where = listed([name for name in names if name])
        page.bullet(f"{what.capitalize()} of {where}: {reason}" if where else reason)
    _more(page, len(places))


def _more(page: Page, total: int) -> None:
    if total > MAX_LINES:
        page.say(f"And {total - MAX_LINES:,} more. --json lists them all.", "dim")
