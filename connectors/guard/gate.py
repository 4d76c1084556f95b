"""What may leave. Connectors take a `Cleared` case, and only `outbound` makes one."""

from collections.abc import Collection
from typing import Literal, NewType

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause
from rootcase.cases.models.remedy import Remedy
from rootcase.cases.scrub import addresses, each_text, scrub
from rootcase.cases.wording import count, kind_name, label

__all__ = ["Cleared", "outbound", "scrub", "whole_sql", "write_up"]

Cleared = NewType("Cleared", Case)

WITHHELD = "The write-up is withheld, because the asset is marked as PII or Restricted."
PATCH_WITHHELD = "The patch holds personal data, so it is not sent. `rootcase fix` prints it."
SQL_WITHHELD = "-- Withheld: this SQL holds personal data."
_ADDRESSING = ("links", "by", "decided_by", "author", "owners")


def outbound(case: Case, destination: str) -> Cleared:
    """A copy that is safe to send there. It has no warehouse rows, and no patch that would need masking."""
    keep = _people(case)
    fields = case.model_dump(
        exclude={"remedies": True, "evidence": {"__all__": {"sample"}}, "causes": {"__all__": {"contrast"}}}
    )
    safe = Case.model_validate(each_text(fields, lambda text: scrub(text, keep), _ADDRESSING))
    safe.remedies = [_remedy(remedy, keep) for remedy in case.remedies]
    if destination != "catalog":
        safe.row_marks = {}
    if destination == "catalog" and (extent := write_up(case)) != "full":
        _withhold(safe, redacted=extent == "redacted")
    return Cleared(safe)


def write_up(case: Case) -> Literal["full", "redacted", "withheld"]:
    """How much of the write-up the catalog gets. Each refused asset needs an approval of its own."""
    if not case.refusals:
        return "full"
    approved = ("approved", "running", "applied")
    released = {each.subject for each in case.proposals if each.kind == "release" and each.status in approved}
    return "redacted" if all(refusal.asset in released for refusal in case.refusals) else "withheld"


def whole_sql(sql: str) -> str:
    """SQL that someone may run goes out as it is, or not at all."""
    return sql if scrub(sql) == sql else SQL_WITHHELD


def _people(case: Case) -> set[str]:
    """The addresses of those who own, changed or decided something. Routing needs them."""
    names = [cause.change.author for cause in case.causes if cause.change]
    names += [action.by for action in case.audit] + [each.decided_by for each in case.proposals]
    if case.verdict:
        names.append(case.verdict.by)
    if context := case.context:
        names += context.owners
        names += [owner for asset in context.origins + context.blast_radius for owner in asset.owners]
    return addresses(" ".join(filter(None, names)))


def _remedy(remedy: Remedy, keep: Collection[str]) -> Remedy:
    safe = Remedy.model_validate(each_text(remedy.model_dump(), lambda text: scrub(text, keep)))
    if safe.command != remedy.command:
        safe.command = None
    if remedy.sql:
        safe.sql = whole_sql(remedy.sql)
    if safe.patch != remedy.patch:
        safe.patch, safe.detail = None, f"{safe.detail} {PATCH_WITHHELD}".strip()
    return safe


def _withhold(case: Case, *, redacted: bool) -> None:
    """Leaves what places an incident: the ids of its assets and checks, its grade and its status."""
    case.causes = [
        Cause(
            asset=cause.asset,
            column=cause.column,
            kind=cause.kind,
            grade=cause.grade,
            summary=_outline(cause) if redacted else WITHHELD,
        )
        for cause in case.causes
    ]
    for check in case.checks:
        # dbt puts a test's arguments, accepted values among them, into its name.
        check.name, check.message, check.invariant = f"a {check.kind} check", "", None
        if redacted and check.assets:
            check.name += f" on {label(check.assets[0])}"
    for alarm in case.alarms:
        alarm.summary, alarm.next_step, alarm.figures, alarm.invariant = WITHHELD, "", {}, None
        for reach in alarm.models:
            reach.evidence = ""
    case.diagnosis = None
    case.evidence, case.slices, case.changes, case.ruled_out = [], [], [], []
    case.limits, case.remedies, case.recalls = [], [], []
    case.timeline, case.audit, case.proposals, case.steps = [], [], [], []
    if case.verdict:
        case.verdict.reason = ""


def _outline(cause: Cause) -> str:
    """Made of names and counts alone, so that no value can be in it."""
    place = ".".join(filter(None, (label(cause.asset), cause.column)))
    rows = f", in {count(cause.rows, 'row')}" if cause.rows else ""
    return f"Redacted: {kind_name(cause)} at {place}{rows}."
