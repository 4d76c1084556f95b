"""The investigator's steps. A model's thoughts are only in the JSON, since they may state ungraded causes."""

from rootcase.cases.models.investigator import InvestigatorStep
from rootcase.starter.cli.output.page import Page, one_line


def write_steps(page: Page, steps: list[InvestigatorStep]) -> None:
    if steps:
        models = ", ".join(dict.fromkeys(step.model for step in steps if step.model))
        page.heading(f"Investigator ({models})" if models else "Investigator")
    for step in steps:
        page.hang(f"  {step.number:>2}. ", step.outcome or f"The call of {step.tool} did not finish.")
        if step.tool in ("aggregate", "submit"):
            given = (f"{name}: {one_line(value)}" for name, value in step.arguments.items() if value)
            page.say("; ".join(given), "dim", indent=6)
        for failover in step.failovers:
            page.say(f"Passed over {failover}", "yellow", indent=6)
