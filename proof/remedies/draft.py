"""What a kind of remedy offers the planner."""

from dataclasses import dataclass, field

from rootcase.cases.remedy import RemedyKind
from rootcase.proof.change import Rewrite
from rootcase.warehouse.dbt.compile_jinja import Variant


class NoPatch(Exception):
    """Why a patch cannot be offered, as a clause with no full stop."""


@dataclass
class Draft:
    kind: RemedyKind
    title: str
    detail: str
    assets: list[str]
    files: dict[str, str] = field(default_factory=dict)
    """The new text by path, with `\\n` line ends and no BOM."""
    variant: Variant = field(default_factory=Variant)
    """The same edit, as the compiler takes it."""
    rows: dict[str, Rewrite] = field(default_factory=dict)
    """What edited seeds would load."""
    command: str | None = None
    contains_only: bool = False
    sql: str | None = None

    def without_patch(self, reason: object) -> "Draft":
        return Draft(self.kind, self.title, f"No patch is offered: {reason}.", self.assets)
