"""`rootcase train`."""

from pathlib import Path

from rootcase.cases.errors import UserError
from rootcase.cases.wording import count
from rootcase.scenarios.injector.staging import open_keep
from rootcase.scenarios.training.episodes import train
from rootcase.scenarios.training.report import report
from rootcase.scenarios.training.table import rewards
from rootcase.starter.output import Output

_NAMES = {
    "policy": "The policy alone",
    "shown": "As shown: the policy, and each patch's replay",
    "planner": "Fixed: tested patches, then the planner's order",
    "best_fixed": "Fixed: the best order of kinds, with hindsight",
    "untrained": "The policy before training",
}


def train_command(out: Output, keep: Path, write: Path | None, episodes: int, rounds: int, seed: int) -> None:
    if write and (write.is_dir() or not write.parent.is_dir()):
        raise UserError(f"Cannot write {write}.", "Name a file in a folder that exists.")
    table = list(rewards(open_keep(keep), seed, rounds, out.progress))
    prior = train([each for slot, each in table if slot.number % 2], episodes, seed)
    result = report(prior, [each for slot, each in table if not slot.number % 2])
    if write:
        try:
            write.write_text(prior.model_dump_json(indent=1) + "\n", encoding="utf-8")
        except OSError as error:
            raise UserError(f"Cannot write {write}: {error.strerror}.", "Name another file.") from None
    out.answer(result.model_dump(mode="json"))
    with out.page() as page:
        page.heading(
            f"{count(result.episodes, 'episode')}, drawn from {count(result.trained_on, 'incident')}"
        )
        page.say(f"Of {result.held_out:,} other incidents, {result.solvable:,} have a remedy that works.")
        rows = [
            [_NAMES[name], f"{right:,} ({right / max(1, result.solvable):.1%})"]
            for name, right in result.first_works.items()
        ]
        page.table(["Order", "First remedy works"], rows)
        page.say(f"The best fixed order is {', '.join(result.best_fixed_order)}.", "dim", indent=0)
