"""A case's failing rows, where they were traced to, and what else changed, on a page."""

from rich.cells import cell_len

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Evidence
from rootcase.cases.wording import clip, count, label, observed, traced
from rootcase.starter.cli.output.page import Page

MAX_CHECKS = 3
MAX_ROWS = 5
MAX_CELL = 28
MAX_SLICES = 12
MAX_CHANGES = 6


def write_trace(page: Page, case: Case) -> None:
    """The less that was shown, the more the reader needs in order to go on by hand."""
    names = {check.id: check.name for check in case.checks}
    if not case.causes:
        for found in [each for each in case.evidence if each.sample][:MAX_CHECKS]:
            page.heading(f"Failing rows of {names.get(found.check, label(found.check))}")
            _sample(page, found)
    if case.grade != "proven":
        _slices(page, case, names)
    changes = [observed(change) for change in case.changes]
    _list(page, "Changed, and not ruled out", changes, MAX_CHANGES if case.causes else len(changes))


def _sample(page: Page, found: Evidence) -> None:
    header = [clip(name, MAX_CELL) for name in found.columns]
    rows = [
        [clip("NULL" if value is None else str(value), MAX_CELL) for value in row]
        for row in found.sample[:MAX_ROWS]
    ]
    shown, room = 0, page.width
    for column in zip(header, *rows, strict=False):
        room -= 2 + max(map(cell_len, column))
        if shown and room < 0:
            break
        shown += 1
    page.table(header[:shown], [row[:shown] for row in rows], prefix="  ")
    if (found.failing_rows or 0) > len(rows):
        page.say(f"{len(rows)} of {found.failing_rows:,} rows.", "dim")
    if shown < len(header):
        page.say(f"{count(len(header) - shown, 'more column')}, in `show --json`.", "dim")


def _slices(page: Page, case: Case, names: dict[str, str]) -> None:
    several = len({each.check for each in case.slices}) > 1
    lines = [
        traced(each) + (f", for {names.get(each.check, label(each.check))}" if several else "")
        for each in case.slices
    ]
    _list(page, "The failing rows come from", lines, MAX_SLICES)


def _list(page: Page, heading: str, lines: list[str], limit: int) -> None:
    if lines:
        page.heading(heading)
    for line in lines[:limit]:
        page.bullet(line)
    if len(lines) > limit:
        page.bullet(f"{len(lines) - limit:,} more, in --json.")
