"""After a dbt job: investigate, and validate its tables."""

from rootcase.cases.models.case import OPEN, DbtOptions
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import FAILING, WELL, Invocation
from rootcase.starter.cli.validation import report_assertions


@command()
def main(run: Invocation, dbt: DbtOptions) -> int:
    actions = run.working_actions()
    were_open = [case.id for case in actions.cases(OPEN)]
    done = actions.ingest(dbt, run.on_event)
    found = [actions.case(case_id) for case_id in done.cases]
    none = "No promoted assertion is on the tables of this run."
    status = report_assertions(run, done.results, found, were_open, done.problem, none)
    return max(status, FAILING if found else WELL)
