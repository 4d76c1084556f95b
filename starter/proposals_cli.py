"""The names, options and help of the commands on proposals."""

from typing import Annotated

import typer

from rootcase.starter.arguments import HERE, AsJson, By, Project, opened

app = typer.Typer(rich_markup_mode=None)

ProposalId = Annotated[str, typer.Argument(metavar="PROPOSAL", help="A proposal's id, or the start of one.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the audit log.")]


@app.command()
def proposals(
    case_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="List all of this case's.")] = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """List the changes that wait for approval."""
    with opened(project, as_json) as commands:
        from rootcase.starter.proposals import list_proposals

        list_proposals(commands, case_id)


@app.command()
def approve(
    proposal: ProposalId, reason: Reason = "", by: By = None, project: Project = HERE, as_json: AsJson = False
) -> None:
    """Apply a proposal once, then run the checks again."""
    with opened(project, as_json) as commands:
        from rootcase.starter.proposals import decide

        raise typer.Exit(decide(commands, proposal, "approve", by, reason))


@app.command()
def reject(
    proposal: ProposalId, reason: Reason = "", by: By = None, project: Project = HERE, as_json: AsJson = False
) -> None:
    """Turn a proposal down."""
    with opened(project, as_json) as commands:
        from rootcase.starter.proposals import decide

        raise typer.Exit(decide(commands, proposal, "reject", by, reason))
