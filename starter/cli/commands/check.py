"""Replay the working tree's edits, and say what would fail."""

from contextlib import suppress
from typing import Annotated

import typer

from rootcase.cases.models.case import DbtOptions
from rootcase.errors import TransientError, UserError
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.cli.output.preview import write_preview


@command()
def main(
    run: Invocation,
    dbt: DbtOptions,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="By default, the merge base with the default branch.")
    ] = None,
    comment: Annotated[
        bool, typer.Option("--comment", help="Keep one comment on the GitHub pull request up to date.")
    ] = False,
    pr: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The pull request, outside GitHub Actions.")
    ] = None,
) -> int:
    if pr and not comment:
        raise typer.BadParameter("--pr goes with --comment.")
    posted = None
    if comment:
        from rootcase.preview.comment import Comment

        posted = Comment(run.actions.settings, pr)
    try:
        preview = run.actions.check(dbt, base)
    except (UserError, TransientError) as error:
        with suppress(UserError, TransientError):
            if posted:
                posted.could_not(str(error))
        raise
    run.out.answer(preview.model_dump())
    with run.out.page() as page:
        write_preview(page, preview)
    try:
        if posted:
            posted.report(preview)
    except (UserError, TransientError) as error:
        run.out.error(f"The comment was not posted. {error}")
        return preview.status or 2
    return preview.status
