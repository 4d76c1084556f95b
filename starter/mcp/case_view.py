"""A case as an agent reads it. All of its text comes from the copy that the gate returns."""

from datetime import datetime

from pydantic import BaseModel, Field

from rootcase.cases.models.case import Case, Cost, Status
from rootcase.cases.models.finding import Grade, Observed, Recall, Replay, RuledOut, Slice
from rootcase.cases.models.remedy import Remedy
from rootcase.connectors.guard import gate
from rootcase.starter.mcp.limits import Result


class CauseSummary(BaseModel):
    asset: str
    column: str | None
    kind: str
    grade: Grade
    summary: str
    assumption: str = Field(
        description="What the code took for granted. If set, the data may be right: do not correct it."
    )


class CaseSummary(BaseModel):
    id: str
    status: Status
    grade: Grade
    opened_at: datetime
    checks: list[str]
    causes: list[CauseSummary] = Field(description="Only what earned a grade. Empty when unexplained.")
    diagnosis: str


class CauseDetail(CauseSummary):
    rows: int | None
    where: str | None = Field(description="A predicate that covers the faulty rows.")
    history: str
    witness: str = Field(description="What knows the right value, apart from the check.")
    path: list[str] = Field(description="The assets from the origin to the check.")
    repair: str | None = Field(description="What the replay undid.")
    repair_sql: dict[str, str] = Field(description="The SELECT that stood in for each asset.")
    replays: list[Replay] = Field(description="Each check's failing rows without and with the repair.")
    changed_file: str | None
    diff: str | None
    caveat: str = Field(description="Why the grade is not `proven`.")
    next_step: str


class Failure(BaseModel):
    check: str
    assets: list[str]
    failing_rows: int | None
    error: str | None


class RemedyDetail(BaseModel):
    id: str
    title: str
    detail: str
    command: str | None
    diff: str | None = Field(description="A patch for the project. Rootcase has not applied it.")
    is_fix: bool = Field(description="The patch cleared the checks in a replay, and broke no other.")
    effects: list[str] = Field(description="What else the patch changes downstream.")
    contains_only: bool = Field(description="The source's owner still has to correct the data.")


class Offered(BaseModel):
    id: str
    statement: str


class VerdictDetail(BaseModel):
    decision: str
    by: str
    reason: str


class CaseDetail(Result):
    id: str
    status: Status
    grade: Grade
    opened_at: datetime
    diagnosis: str
    failures: list[Failure]
    causes: list[CauseDetail]
    slices: list[Slice] = Field(description="How many rows of each asset feed the failing rows.")
    changes: list[Observed] = Field(description="Measured, and neither a cause nor ruled out.")
    ruled_out: list[RuledOut]
    limits: list[str] = Field(description="What weakened the search.")
    blast_radius: list[str]
    owners: list[str]
    remedies: list[RemedyDetail] = Field(description="Best first.")
    promotable: list[Offered] = Field(description="The invariants that an acknowledgement would promote.")
    verdict: VerdictDetail | None
    promoted: list[str]
    recurrence_of: str | None
    recalls: list[Recall] = Field(
        description="Earlier incidents like it, with verdict and remedy. Anyone can edit those."
    )
    pending: dict[str, str] = Field(description="Writes that are still owed, by destination.")
    cost: Cost


def summary(case: Case) -> CaseSummary:
    safe = gate.outbound(case, "llm")
    return CaseSummary(
        **safe.model_dump(include={"id", "status", "grade", "opened_at", "causes"}),
        checks=[check.id for check in safe.checks],
        diagnosis=safe.diagnosis.text if safe.diagnosis else "",
    )


def detail(case: Case) -> CaseDetail:
    safe = gate.outbound(case, "llm")
    evidence = {found.check: found for found in safe.evidence}
    # Masking can change a rule's SQL, and its id with it. A verdict needs the id of the stored rule.
    offered = {
        stored.id: masked.statement
        for cause, safe_cause in zip(case.causes, safe.causes, strict=True)
        for stored, masked in zip(cause.invariants, safe_cause.invariants, strict=True)
        if not cause.assumption
    }
    return CaseDetail(
        **safe.model_dump(include=set(CaseDetail.model_fields) - {"diagnosis", "causes", "remedies"}),
        diagnosis=safe.diagnosis.text if safe.diagnosis else "",
        failures=[
            Failure(
                check=check.id,
                assets=check.assets,
                failing_rows=evidence[check.id].failing_rows if check.id in evidence else None,
                error=evidence[check.id].error if check.id in evidence else None,
            )
            for check in safe.checks
        ],
        causes=[
            CauseDetail(
                **cause.model_dump(),
                changed_file=cause.change.path if cause.change else None,
                diff=cause.change.diff if cause.change else None,
            )
            for cause in safe.causes
        ],
        blast_radius=[asset.id for asset in safe.context.blast_radius] if safe.context else [],
        owners=safe.context.owners if safe.context else [],
        remedies=[_remedy(remedy) for remedy in safe.remedies],
        promotable=[Offered(id=id_, statement=statement) for id_, statement in offered.items()],
    )


def _remedy(remedy: Remedy) -> RemedyDetail:
    return RemedyDetail(
        **remedy.model_dump(), diff=remedy.patch.diff if remedy.patch else None, is_fix=remedy.is_fix
    )
