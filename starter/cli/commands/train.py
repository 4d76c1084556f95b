"""Train the ranking of remedies on simulated teams, and measure it on their later incidents."""

from typing import Annotated

import typer

from rootcase.scenarios.evaluation.teams import simulate
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation

_NAMES = {
    "shown": "As shown, with what it learned",
    "planner": "Fixed: tested patches, then the planner's order",
    "best_fixed": "Fixed: the best order of kinds, with hindsight",
}


@command(without=["project"])
def main(
    run: Invocation,
    teams: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many to simulate.")] = 200,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same teams.")] = 2,
) -> None:
    result = simulate(teams, seed)
    run.out.answer(result.model_dump(mode="json"))
    with run.out.page() as page:
        page.heading(f"Trained on {result.trained_on:,} incidents")
        page.say(f"Of {result.held_out:,} others, {result.solvable:,} have a remedy that works.")
        rows = [
            [_NAMES[name], f"{right:,} ({right / max(1, result.solvable):.1%})"]
            for name, right in result.first_works.items()
        ]
        page.table(["Order", "First remedy works"], rows)
