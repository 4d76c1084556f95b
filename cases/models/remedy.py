"""What can be done about a cause."""

from typing import Literal

from rootcase.cases.models.finding import Record, Replay

RemedyKind = Literal[
    "revert",
    "patch_model",
    "update_test",
    "add_test",
    "full_refresh",
    "backfill",
    "restart_job",
    "rollback_schema",
]


class FileEdit(Record):
    path: str
    """Relative to the project, with forward slashes."""
    digest: str | None
    """The SHA-256 of the bytes that the edit was made from. None for a new file."""
    text: str
    """The whole new file. Encoded as UTF-8, it has the line ends and the BOM of the old one."""


class Patch(Record):
    diff: str
    """A unified diff that applies in the project's folder."""
    files: list[FileEdit]


class Remedy(Record):
    id: str
    """The kind, numbered from the second on: `backfill`, `backfill-2`."""
    kind: RemedyKind
    cause: str
    """The key of the cause."""
    title: str
    detail: str = ""
    assets: list[str] = []
    """What it acts on."""
    command: str | None = None
    """The dbt command that carries it out, or that follows the patch. Rootcase never runs it."""
    patch: Patch | None = None
    sql: str | None = None
    """For a person to apply, where the project has no file to patch. It is untested."""
    replays: list[Replay] = []
    """The failing checks without and with the patch. Empty when the patch is no fix, as a new test is not."""
    effects: list[str] = []
    """What else the patch changes downstream, a sentence for each model, as its replay measured."""
    contains_only: bool = False
    """The patch keeps the fault out of the models, but the source's owner still has to correct it."""
    rank: int | None = None
    """Its place among the case's remedies, from 1. It approves nothing."""
    chance: float | None = None
    """If measured: the share of checks that its patch cleared, or of its kind's rechecks that passed."""
    rank_reason: str = ""

    @property
    def is_fix(self) -> bool:
        """It has a patch that cleared the checks in a replay, and broke no other."""
        return bool(self.patch and self.replays) and all(replay.passes for replay in self.replays)
