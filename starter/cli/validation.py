"""Prints how promoted assertions fared, and gives the exit status."""

from rootcase.cases.models.case import AssertionResult, Case
from rootcase.cases.wording import count
from rootcase.starter import incident_json
from rootcase.starter.cli.invocation import COULD_NOT, FAILING, WELL, Invocation
from rootcase.starter.cli.output import listing


def report_assertions(
    run: Invocation,
    results: list[AssertionResult],
    found: list[Case],
    were_open: list[str],
    problem: str | None = None,
    if_none: str = "",
) -> int:
    resolved = run.resolved(were_open)
    promotions = {each.urn: each for each in run.actions.store().promotions(active_only=False)}
    ran = [incident_json.assertion(promotions[result.urn]) | result.model_dump() for result in results]
    errors = [result.error for result in results if result.error is not None]
    problem = f"{count(len(errors), 'assertion')} could not run. {errors[0]}" if errors else problem
    run.out.answer(
        {"assertions": ran, "resolved": resolved}
        | incident_json.incidents(found)
        | ({"error": problem} if problem else {})
    )
    with run.out.page() as page:
        if if_none and not results:
            page.say(if_none, indent=0)
        else:
            listing.results(page, results, promotions)
        run.report(page, found, resolved)
    if problem:
        run.out.error(problem)
        return COULD_NOT
    return WELL if all(result.passed for result in results) else FAILING
