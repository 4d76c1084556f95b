"""The table of rewards: each incident is staged and measured once, and kept."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rootcase.scenarios.evaluation.run import OnProgress
from rootcase.scenarios.evaluation.score import healthy_build_of, learn
from rootcase.scenarios.injector.kinds import KINDS
from rootcase.scenarios.injector.staging import Stager
from rootcase.scenarios.injector.subjects import bundled
from rootcase.scenarios.injector.workshop import Slot
from rootcase.scenarios.training.rewards import Measured, measure

FOLDER = "rewards"


def rewards(keep: Path, seed: int, rounds: int, on_progress: OnProgress) -> Iterator[tuple[Slot, Measured]]:
    """A round is one incident of each kind on each bundled project, where it has room for one."""
    (keep / FOLDER).mkdir(exist_ok=True)
    for subject in bundled():
        slots = [Slot(subject.name, seed, kind, number + 1) for number in range(rounds) for kind in KINDS]
        with Stager(subject, keep, 1, partial(on_progress, "staged")) as stager:
            staged = stager.exactly(slots)
        for slot in (slot for slot in slots if keep / slot.id in staged):
            kept = keep / FOLDER / f"{slot.id}.json"
            if not kept.exists():
                learn(healthy_build_of(keep / slot.id), [], again=False)
                unfinished = kept.with_suffix(".partial")
                unfinished.write_text(measure(keep / slot.id).model_dump_json(), encoding="utf-8")
                unfinished.replace(kept)
                on_progress("replayed", slot.id)
            yield slot, Measured.model_validate_json(kept.read_bytes())
