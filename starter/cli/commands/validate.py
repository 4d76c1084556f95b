"""Run the promoted assertions. A failure opens a case."""

from rootcase.cases.models.case import OPEN, DbtOptions
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.cli.validation import report_assertions


@command()
def main(run: Invocation, dbt: DbtOptions) -> int:
    actions = run.working_actions()
    were_open = [case.id for case in actions.cases(OPEN)]
    return report_assertions(run, *actions.validate(dbt, run.on_event), were_open)
