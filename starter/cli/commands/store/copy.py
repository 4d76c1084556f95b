"""Copy the home's SQLite store into the empty one at ROOTCASE_STORE_URL."""

from rootcase.cases.store.copy import copy_home
from rootcase.cases.wording import count
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation


@command(needs_dbt=False)
def main(run: Invocation) -> None:
    target, rows = copy_home(run.actions.settings)
    run.out.answer({"store": target, "rows": rows})
    with run.out.page() as page:
        copied = f"{count(sum(rows.values()), 'row')}, with {count(rows['summaries'], 'case')}"
        page.say(f"Copied {copied}, to {target}.", "green", indent=0)
        page.say("Set ROOTCASE_STORE_URL for every worker, server and command from now on.", indent=0)
