"""Promoted invariants as DataHub custom assertions, and the results of their runs."""

from datahub.metadata import schema_classes as models

from rootcase.cases.case import AssertionResult, Promotion
from rootcase.cases.errors import UserError
from rootcase.cases.finding import Invariant
from rootcase.connectors.catalog import urns
from rootcase.connectors.catalog.origins import locate
from rootcase.connectors.catalog.proposals import millis, stamp, upsert
from rootcase.connectors.catalog.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project

_PLATFORM = "urn:li:dataPlatform:great-expectations"
_RECENT_RUNS = 20


def register(catalog: Catalog, project: Project, invariant: Invariant, case_id: str) -> str:
    """Put the invariant's assertion on its asset, or restore a retired one, and return its URN."""
    urn = urns.assertion_urn(invariant.id, catalog.env)
    dataset = _dataset(catalog, project, invariant)
    if dataset is None:
        raise UserError(
            f"{invariant.asset} is no longer in the dbt project, so its invariant cannot be promoted.",
            "Choose other invariants, or dismiss the case.",
        )
    info = models.AssertionInfoClass(
        type=models.AssertionTypeClass.CUSTOM,
        description=f"{invariant.statement} {invariant.meaning}".strip(),
        customAssertion=models.CustomAssertionInfoClass(
            type="Rootcase",
            entity=dataset,
            field=urns.column_urn(dataset, invariant.columns[0]) if len(invariant.columns) == 1 else None,
            logic=invariant.sql,
        ),
        customProperties={
            "rootcase_case": case_id,
            "rootcase_invariant": invariant.id,
            "rule": invariant.rule,
            "basis": invariant.basis,
            "tolerated": str(invariant.tolerated),
        },
    )
    with catalog.atomic():
        known = catalog.read([urn], models.AssertionInfoClass).get(urn)
        info.source = known.source if known else models.AssertionSourceClass("EXTERNAL", created=stamp())
        info.note = known.note if known else None
        aspects = (info, models.DataPlatformInstanceClass(_PLATFORM), models.StatusClass(removed=False))
        catalog.emit([upsert(urn, aspect) for aspect in aspects])
    return urn


def report(
    catalog: Catalog, project: Project, promotion: Promotion, result: AssertionResult, run_id: str
) -> None:
    """Record one run. Reporting the same run again replaces its result."""
    urn = promotion.urn
    info = catalog.read([urn], models.AssertionInfoClass).get(urn)
    if info and info.customAssertion:
        dataset = info.customAssertion.entity
    else:
        dataset = _dataset(catalog, project, promotion.invariant) or ""
    if not dataset:
        raise UserError(f"The catalog has no assertion {urn}, and its asset is gone.", "Retire it.")
    # DataHub tells events apart by time as well as by id, so a repeat must carry the first one's time.
    recent = catalog.timeseries(urn, models.AssertionRunEventClass, _RECENT_RUNS)
    at_ms = next((event.timestampMillis for event in recent if event.runId == run_id), millis())
    event = models.AssertionRunEventClass(
        timestampMillis=at_ms,
        runId=run_id,
        messageId=run_id,
        assertionUrn=urn,
        asserteeUrn=dataset,
        status=models.AssertionRunStatusClass.COMPLETE,
        result=_result(result),
    )
    catalog.emit([upsert(urn, event)])


def retire(catalog: Catalog, urn: str) -> None:
    """Soft-delete an assertion, which keeps its past runs."""
    if catalog.read([urn], models.AssertionInfoClass):
        catalog.emit([upsert(urn, models.StatusClass(removed=True))])


def _dataset(catalog: Catalog, project: Project, invariant: Invariant) -> str | None:
    return next(iter(locate(project, [invariant.asset], catalog.env)), None)


def _result(result: AssertionResult) -> models.AssertionResultClass:
    if result.error is not None:
        error = models.AssertionResultErrorClass("SOURCE_QUERY_FAILED", {"message": result.error})
        return models.AssertionResultClass("ERROR", error=error)
    outcome = "SUCCESS" if result.passed else "FAILURE"
    return models.AssertionResultClass(outcome, unexpectedCount=result.violations)
