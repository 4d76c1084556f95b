"""Fills a folder with a project's incidents, and reuses those that it already holds."""

import shutil
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from rootcase.errors import UserError
from rootcase.scenarios.injector.kinds import VALID
from rootcase.scenarios.injector.subjects import KEEP_MARKER, Subject
from rootcase.scenarios.injector.workshop import Slot, Workshop
from rootcase.warehouse.demo.builder import require_dbt

BARREN_SLOTS = 2
"""A kind is given up once this many of its slots have had no fault that fails a check."""
VALID_EVERY = 3


def open_keep(keep: Path) -> Path:
    """Claim a new or empty folder, or one that an earlier evaluation filled."""
    keep = keep.expanduser().resolve()
    try:
        keep.mkdir(parents=True, exist_ok=True)
        if not (keep / KEEP_MARKER).exists() and any(keep.iterdir()):
            raise UserError(
                f"{keep} is not an empty folder or an earlier evaluation.", "Name a new folder with --keep."
            )
        (keep / KEEP_MARKER).write_text("`rootcase eval` keeps its incidents here.\n")
        (keep / ".gitignore").write_text("*\n")
    except OSError as error:
        raise UserError(f"Cannot use {keep}: {error.strerror}.", "Name another folder with --keep.") from None
    return keep


class Stager(ExitStack):
    """Each job has its own workshop, made only when an incident is missing."""

    def __init__(self, subject: Subject, keep: Path, jobs: int, on_staged: Callable[[str], None]) -> None:
        super().__init__()
        self._subject, self._keep, self._on_staged = subject, keep, on_staged
        self._thread = threading.local()
        self._workshops = self.enter_context(ExitStack())
        self._pool = ThreadPoolExecutor(jobs)
        self.callback(self._pool.shutdown, cancel_futures=True)

    def evenly(self, seed: int, kinds: Sequence[str], wanted: int) -> list[Path]:
        """Take the kinds in turn, until there are enough incidents or no kind has more."""
        barren, taken, staged = Counter[str](), Counter[str](), list[Path]()
        valid = 0
        while len(staged) < wanted and (live := [kind for kind in kinds if barren[kind] < BARREN_SLOTS]):
            batch: list[Slot] = []
            for place in range(len(staged) + 1, min(len(staged) + len(live), wanted) + 1):
                valid_is_due = valid + sum(slot.kind in VALID for slot in batch) < place // VALID_EVERY
                due = [kind for kind in live if (kind in VALID) == valid_is_due] or live
                kind = min(due, key=taken.__getitem__)
                taken[kind] += 1
                batch.append(Slot(self._subject.name, seed, kind, taken[kind]))
            staged += self.exactly(batch)
            barren.update(slot.kind for slot in batch if self._keep / slot.id not in staged)
            valid += sum(slot.kind in VALID for slot in batch if self._keep / slot.id in staged)
        return staged

    def exactly(self, slots: Sequence[Slot]) -> list[Path]:
        return [folder for folder in self._pool.map(self._fill, slots) if folder.exists()]

    def _fill(self, slot: Slot) -> Path:
        folder, barren = self._keep / slot.id, self._keep / f".{slot.id}.none"
        if not folder.exists() and not barren.exists():
            if not hasattr(self._thread, "workshop"):
                require_dbt()
                if not shutil.which("git"):
                    raise UserError("The evaluation needs git, which is not installed.", "Install git.")
                self._thread.workshop = Workshop(self._subject, self._keep, self._workshops)
            if self._thread.workshop.stage(slot):
                self._on_staged(slot.id)
            else:
                barren.touch()
        return folder
