"""Learn from the current, healthy build."""

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.wording import count, label, listed
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import FAILING, WELL, Invocation

MAX_REASONS = 10


@command()
def main(run: Invocation, dbt: DbtOptions) -> int:
    recorded = run.actions.baseline(dbt)
    run.out.answer(recorded.model_dump())
    by_reason: dict[str, list[str]] = {}
    for asset, reason in recorded.left_out.items():
        by_reason.setdefault(reason, []).append(label(asset))
    for reason, names in list(by_reason.items())[:MAX_REASONS]:
        run.out.note(f"Left out {listed(names)}, because {reason.rstrip('.')}.")
    if len(by_reason) > MAX_REASONS:
        run.out.note(f"{count(len(recorded.left_out), 'asset')} were left out. --json lists them all.")
    with run.out.page() as page:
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
