"""Promoted invariants as DataHub custom assertions, and the results of their runs."""

from datetime import datetime

from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import AssertionResult, Promotion
from rootcase.cases.models.finding import Invariant
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import millis, stamp, upsert
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.presence import present
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.connectors.guard import gate
from rootcase.errors import UserError
from rootcase.warehouse.dbt.nodes import Project

_PLATFORM = "urn:li:dataPlatform:great-expectations"


def register(
    catalog: Catalog, project: Project | None, invariant: Invariant, case_id: str, urn: str = ""
) -> str:
    """Put the invariant's assertion on its asset, or restore a retired one, and return its URN."""
    urn = urn or urns.assertion_urn(invariant.id, catalog.env)
    dataset = _dataset(catalog, project, invariant)
    if dataset is None:
        raise UserError(
            f"The catalog does not have {invariant.asset}, so its assertion cannot be registered.",
            "Run `rootcase catalog publish`, or retire the assertion.",
        )
    statement = gate.scrub(f"{invariant.statement} {invariant.meaning}".strip())
    info = models.AssertionInfoClass(
        type=models.AssertionTypeClass.CUSTOM,
        description=statement,
        customAssertion=models.CustomAssertionInfoClass(
            type="Rootcase",
            entity=dataset,
            field=urns.column_urn(dataset, invariant.columns[0]) if len(invariant.columns) == 1 else None,
            logic=gate.whole_sql(invariant.sql),
        ),
        customProperties={
            "rootcase_case": case_id,
            "rootcase_invariant": invariant.id,
            "statement": statement,
            "rule": invariant.rule,
            "basis": invariant.basis,
            "tolerated": str(invariant.tolerated),
        },
    )
    with catalog.atomic():
        known = catalog.read([urn], models.AssertionInfoClass).get(urn)
        info.source = known.source if known else models.AssertionSourceClass("EXTERNAL", created=stamp())
        info.note = known.note if known else None
        info.customProperties = (known.customProperties if known else {}) | info.customProperties
        if known and known.description and known.customProperties.get("statement") != known.description:
            info.description = known.description
        aspects = (info, models.DataPlatformInstanceClass(_PLATFORM), models.StatusClass(removed=False))
        catalog.emit([upsert(urn, aspect) for aspect in aspects])
    return urn


def report(
    catalog: Catalog, promotion: Promotion, result: AssertionResult, run_id: str, at: datetime
) -> None:
    """Record one run. DataHub tells events apart by time and id, so a repeat replaces the first."""
    urn = promotion.urn
    info = catalog.read([urn], models.AssertionInfoClass).get(urn)
    if info is None or info.customAssertion is None:
        if promotion.retired_at:
            return
        raise UserError(
            f"The catalog has no assertion {urn}.", "Run `rootcase catalog publish`, or retire it."
        )
    event = models.AssertionRunEventClass(
        timestampMillis=millis(at),
        runId=run_id,
        messageId=run_id,
        assertionUrn=urn,
        asserteeUrn=info.customAssertion.entity,
        status=models.AssertionRunStatusClass.COMPLETE,
        result=_result(result),
    )
    catalog.emit([upsert(urn, event)])


def retire(catalog: Catalog, urn: str) -> None:
    """Soft-delete an assertion, which keeps its past runs."""
    if catalog.read([urn], models.AssertionInfoClass):
        catalog.emit([upsert(urn, models.StatusClass(removed=True))])


def _dataset(catalog: Catalog, project: Project | None, invariant: Invariant) -> str | None:
    try:
        urn = Graph(catalog, project).resolve(invariant.asset)
    except UserError:
        return None
    return urn if present(catalog, [urn]) else None


def _result(result: AssertionResult) -> models.AssertionResultClass:
    if result.error is not None:
        error = models.AssertionResultErrorClass("SOURCE_QUERY_FAILED", {"message": gate.scrub(result.error)})
        return models.AssertionResultClass("ERROR", error=error)
    outcome = "SUCCESS" if result.passed else "FAILURE"
    return models.AssertionResultClass(outcome, unexpectedCount=result.violations)
