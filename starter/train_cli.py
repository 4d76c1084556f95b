"""The name, options and help of `rootcase train`."""

from pathlib import Path
from typing import Annotated

import typer

from rootcase.starter.arguments import HERE, AsJson, opened

app = typer.Typer(rich_markup_mode=None)


@app.command()
def train(
    keep: Annotated[Path, typer.Option(metavar="DIR", help="Keep and reuse incidents and rewards here.")],
    write: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the trained prior here.")] = None,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many to train.")] = 1000,
    rounds: Annotated[
        int, typer.Option(min=2, max=100, metavar="N", help="Incidents of each kind on each project.")
    ] = 4,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same prior.")] = 2,
    as_json: AsJson = False,
) -> None:
    """Train the ranking of remedies on injected faults, and measure it on others."""
    with opened(HERE, as_json) as commands:
        from rootcase.starter.train import train_command

        train_command(commands.out, keep, write, episodes, rounds, seed)
