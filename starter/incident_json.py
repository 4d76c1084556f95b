"""Cases and promotions as the JSON that scripts depend on. Fields may be added, never renamed."""

from collections.abc import Sequence
from typing import Any

from rootcase.cases.models.case import Case, Promotion
from rootcase.cases.models.finding import Invariant, Query

Json = dict[str, Any]

_DRAWN = {"upstream", "edges", "column_edges"}


def incident(case: Case) -> Json:
    apart = ("checks", "evidence", "context", "diagnosis", "dbt", "spending", "running", "row_marks")
    exclude: Json = dict.fromkeys(apart, True) | {"causes": {"__all__": {"onset", "contrast"}}}
    record = case.model_dump(mode="json", exclude=exclude)
    context, diagnosis = case.context, case.diagnosis
    return record | {
        "checks": [check.id for check in case.checks],
        "blast_radius": [asset.id for asset in context.blast_radius] if context else [],
        "owners": context.owners if context else [],
        "diagnosis": diagnosis.text if diagnosis else "",
        "diagnosis_by": diagnosis.author if diagnosis else None,
        "diagnosis_fallback": diagnosis.fallback_reason if diagnosis else None,
        "severity": case.severity,
        "models": [reach.model for reach in case.threatened],
        "degraded": case.degraded,
        "promotable": [_invariant(rule) for rule in case.promotable],
        "replays": [replay.model_dump(mode="json") for cause in case.causes for replay in cause.replays],
    }


def incidents(cases: Sequence[Case]) -> Json:
    return {"incidents": [incident(case) for case in cases]}


def detailed(case: Case, queries: Sequence[Query]) -> Json:
    return (
        incident(case)
        | case.model_dump(mode="json", include={"evidence", "context"}, exclude={"context": _DRAWN})
        | {"queries": [query.model_dump(mode="json") for query in queries]}
    )


def assertion(promotion: Promotion) -> Json:
    rule = promotion.invariant
    record = promotion.model_dump(mode="json", include={"urn", "case_id", "promoted_at", "retired_at"})
    return record | {"asset": rule.asset, "statement": rule.statement, "invariant": rule.id}


def _invariant(rule: Invariant) -> Json:
    fields = {"asset", "rule", "columns", "basis", "statement", "meaning", "violations"}
    return {"id": rule.id} | rule.model_dump(mode="json", include=fields)
