"""What the investigator did on a case."""

from typing import Any, Literal

from rootcase.cases.models.finding import Finding, Grade, Record
from rootcase.cases.models.merging import changes_of, slices_of

Tool = Literal["lineage", "schema", "code_changes", "post_mortems", "aggregate", "submit", "stop"]


class Conjecture(Record):
    """A proposed invariant, with an optional repair. Untrusted until the engine has graded it."""

    asset: str
    column: str
    """The column that is at fault."""
    holds: str
    """A SQL condition that is true of each sound row of the asset."""
    repair: str = ""
    """A SQL expression for the column's true value, in the rows that break the condition."""


class InvestigatorStep(Record):
    """One turn of the model, and what came of it."""

    number: int
    tool: Tool | None = None
    """None when the reply was not a call."""
    arguments: dict[str, str] = {}
    thought: str = ""
    """The model's own words. Nothing has checked them."""
    model: str = ""
    """Empty when code ended the loop, and no model was asked."""
    tokens: int = 0
    usd: float = 0.0
    failovers: list[str] = []
    outcome: str = ""
    """What happened, in code's words. Empty until the call has been made."""
    result: dict[str, Any] = {}
    """What the model was shown."""
    grade: Grade | None = None
    """What a submission earned."""
    queries: list[str] = []


class Held(Record):
    """A verification's findings, kept from the claim while the investigator works."""

    findings: list[Finding]
    checks: list[str]
    """The checks that the engine left unexplained, and that can be replayed."""

    @property
    def unproven(self) -> list[str]:
        proven = {check for found in self.findings if found.grade == "proven" for check in found.checks}
        return [check for check in self.checks if check not in proven]

    def take(self, new: Finding) -> None:
        """Moves checks to the new finding, where it grades them better."""
        weaker = ("unexplained", "verified") if new.grade == "proven" else ("unexplained",)
        losers = [old for old in self.findings if old.grade in weaker and set(old.checks) & set(new.checks)]
        won = [check for check in new.checks if any(check in old.checks for old in losers)]
        if not won:
            return
        named = {cause.asset for cause in new.causes}
        ruled_out = [suspect for old in losers for suspect in old.ruled_out if suspect.asset not in named]
        limits = list(dict.fromkeys(limit for each in (*losers, new) for limit in each.limits))
        explained = {(cause.asset, cause.column) for cause in new.causes}
        changes = [
            change for change in changes_of([*losers, new]) if (change.asset, change.column) not in explained
        ]
        slices = slices_of([*losers, new], won)
        for old in losers:
            old.checks = [check for check in old.checks if check not in won]
            old.slices = slices_of([old], old.checks)
        taken = new.model_copy(
            update={
                "checks": won,
                "slices": slices,
                "changes": changes,
                "ruled_out": ruled_out,
                "limits": limits,
            }
        )
        taken.recalls = [recall for old in losers for recall in old.recalls]
        self.findings = [taken, *(old for old in self.findings if old.checks)]
