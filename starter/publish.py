"""`rootcase catalog publish`."""

from dataclasses import asdict

from rootcase.activities.publishing import publish
from rootcase.cases import outbox
from rootcase.cases.case import DbtOptions
from rootcase.cases.wording import count
from rootcase.starter import telemetry
from rootcase.starter.commands import Commands


def publish_command(commands: Commands, options: DbtOptions) -> None:
    telemetry.switch_off()
    desk = commands.working_desk()
    store = desk.store()
    done = publish(desk.settings, store, options)
    owed = outbox.entries(store)
    where = desk.settings.catalog.url
    commands.out.answer(asdict(done) | {"catalog": where or "embedded", "pending": len(owed)})
    with commands.out.page() as page:
        ours = count(done.assets - done.left_alone, "asset")
        held = f"{ours}, {count(done.column_edges, 'column edge')} and {count(done.tests, 'test')}"
        page.say(f"Published {held} to {where or 'the embedded catalog'}.", "green", indent=0)
        page.say(f"{count(done.written, 'asset')} changed, and {done.removed:,} left the project.", indent=0)
        if done.left_alone:
            page.say(f"Left alone {count(done.left_alone, 'asset')} that another source publishes.", indent=0)
        if owed:
            page.say(f"Still pending: {count(len(owed), 'write')}. {owed[0].error or ''}", "yellow", indent=0)
