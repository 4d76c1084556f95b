"""The commands on the case store."""

import typer

from rootcase.starter.arguments import HERE, AsJson, Project, opened

app = typer.Typer(rich_markup_mode=None)
store_app = typer.Typer(help="Move the case store to PostgreSQL.", rich_markup_mode=None)
app.add_typer(store_app, name="store")


@store_app.command()
def copy(project: Project = HERE, as_json: AsJson = False) -> None:
    """Copy the home's SQLite store into the empty one at ROOTCASE_STORE_URL."""
    with opened(project, as_json) as commands:
        from rootcase.cases.store_copy import copy_home
        from rootcase.cases.wording import count

        commands.needs_dbt = False
        target, rows = copy_home(commands.desk.settings)
        commands.out.answer({"store": target, "rows": rows})
        with commands.out.page() as page:
            copied = f"{count(sum(rows.values()), 'row')}, with {count(rows['summaries'], 'case')}"
            page.say(f"Copied {copied}, to {target}.", "green", indent=0)
            page.say("Set ROOTCASE_STORE_URL for every worker, server and command from now on.", indent=0)
