"""What a kind of remedy offers the planner."""

from dataclasses import dataclass, field

from rootcase.cases.models.remedy import RemedyKind
from rootcase.proof.change import Rewrite
from rootcase.warehouse.dbt.compile.jinja import Variant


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


def together(drafts: list[Draft]) -> Draft | None:
    """The patches as one, unless two edit the same file."""
    edited = {path: text for draft in drafts for path, text in draft.files.items()}
    if len(edited) < sum(len(draft.files) for draft in drafts):
        return None
    variants = [draft.variant for draft in drafts]
    return Draft(
        drafts[0].kind,
        "; ".join(draft.title for draft in drafts),
        " ".join(draft.detail for draft in drafts),
        [asset for draft in drafts for asset in draft.assets],
        edited,
        Variant(
            sources={key: value for each in variants for key, value in each.sources.items()},
            macros={key: value for each in variants for key, value in each.macros.items()},
            specs={key: value for each in variants for key, value in each.specs.items()},
            variables={key: value for each in variants for key, value in each.variables.items()},
        ),
        {key: value for draft in drafts for key, value in draft.rows.items()},
        contains_only=any(draft.contains_only for draft in drafts),
    )
