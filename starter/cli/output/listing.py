"""Lists for the terminal: cases, assertions and a case's queries."""

from collections.abc import Mapping, Sequence

from rootcase.cases.models.case import AssertionResult, Case, Promotion
from rootcase.cases.models.finding import Query, Scalar
from rootcase.cases.wording import count, kind_name, listed, origin
from rootcase.starter.cli.output.page import Page, one_line
from rootcase.starter.cli.output.writeup import GRADE_STYLES


def cases(page: Page, found: Sequence[Case], only_open: bool = False) -> None:
    if not found:
        nothing = "No open cases." if only_open else "No cases."
        page.say(f"{nothing} After a failing dbt run, `rootcase investigate` opens one.", indent=0)
    for case in found:
        state = f"{case.id}  {case.status.replace('_', ' ')}, {case.grade}"
        page.heading(f"{state}  {case.opened_at.astimezone():%Y-%m-%d %H:%M}", GRADE_STYLES[case.grade])
        page.field("Cause", listed([f"{kind_name(c)} in {origin(c)}" for c in case.causes], 3))
        page.field("Failed", listed([check.name for check in case.checks], 3))
        page.field("Recurs", case.recurrence_of)


def assertions(page: Page, promotions: Sequence[Promotion]) -> None:
    if not promotions:
        page.say("No promoted assertions. `rootcase ack ID` promotes a case's invariants.", indent=0)
    for promotion in promotions:
        page.gap()
        page.verbatim(promotion.urn, "bold")
        page.say(promotion.invariant.statement)
        retired = f", retired {promotion.retired_at.astimezone():%Y-%m-%d}" if promotion.retired_at else ""
        page.say(
            f"From case {promotion.case_id}, {promotion.promoted_at.astimezone():%Y-%m-%d}{retired}.", "dim"
        )


def results(page: Page, ran: Sequence[AssertionResult], promotions: Mapping[str, Promotion]) -> None:
    if not ran:
        assertions(page, [])
        return
    for result in ran:
        statement = promotions[result.urn].invariant.statement.rstrip(".")
        if result.error is not None:
            page.hang("ERROR  ", f"{statement}: {result.error}", "yellow")
        elif result.passed:
            page.hang("PASS   ", statement, "green")
        else:
            rows = f" ({count(result.violations, 'violation')})" if result.violations else ""
            page.hang("FAIL   ", f"{statement}{rows}", "red")
        page.verbatim(f"       {result.urn}", "dim")
    page.gap()
    page.say(f"{sum(result.passed for result in ran):,} of {count(len(ran), 'assertion')} passed.", indent=0)


def script(page: Page, case: Case, queries: Sequence[Query]) -> None:
    """A SQL script: everything but the statements is a comment."""
    page.verbatim(f"-- The queries of case {case.id}, each with what it returned. PII is masked.", "dim")
    page.verbatim("-- Those that the finding rests on come first, then the rest of the search.", "dim")
    cited = case.cited_queries
    for query in sorted(queries, key=lambda query: query.id not in cited):
        page.gap()
        page.verbatim(f"-- {query.id}: {one_line(query.purpose)}", "bold")
        sql = query.sql.strip().removesuffix(";")
        # A statement that failed is commented out, so that the script runs to its end.
        if query.error is not None:
            page.verbatim("\n".join(f"-- {line}" for line in sql.splitlines()), "dim")
            page.verbatim(f"-- Failed: {one_line(query.error)}", "yellow")
            continue
        page.verbatim(sql + ("\n;" if "--" in sql.rpartition("\n")[2] else ";"))
        if query.rows:
            page.table(query.columns, [[_cell(value) for value in row] for row in query.rows], prefix="-- ")
        shown = f", the first {len(query.rows)} shown" if len(query.rows) < query.row_count else ""
        page.verbatim(f"-- {count(query.row_count, 'row')}{shown}, {query.seconds:.2f} s", "dim")


def _cell(value: Scalar) -> str:
    return "NULL" if value is None else str(value)
