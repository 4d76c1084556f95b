"""Publish the dbt project: schemas, lineage, owners and tests."""

from dataclasses import asdict

from rootcase.activities.delivery.publishing import publish
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store.tables import outbox
from rootcase.cases.wording import count
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation


@command()
def main(run: Invocation, dbt: DbtOptions) -> None:
    actions = run.working_actions()
    store = actions.store()
    done = publish(actions.settings, store, dbt)
    owed = outbox.entries(store)
    where = actions.settings.catalog.url
    run.out.answer(asdict(done) | {"catalog": where or "embedded", "pending": len(owed)})
    with run.out.page() as page:
        ours = count(done.assets - done.left_alone, "asset")
        held = f"{ours}, {count(done.column_edges, 'column edge')} and {count(done.tests, 'test')}"
        page.say(f"Published {held} to {where or 'the embedded catalog'}.", "green", indent=0)
        page.say(f"{count(done.written, 'asset')} changed, and {done.removed:,} left the project.", indent=0)
        if done.left_alone:
            page.say(f"Left alone {count(done.left_alone, 'asset')} that another source publishes.", indent=0)
        if owed:
            page.say(f"Still pending: {count(len(owed), 'write')}. {owed[0].error or ''}", "yellow", indent=0)
