"""One shape for the many ways in which DataHub defines an assertion."""

from dataclasses import dataclass
from datetime import timedelta

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns

MAX_NAME = 120

_SECONDS = {"SECOND": 1, "MINUTE": 60, "HOUR": 3600, "DAY": 86_400, "WEEK": 604_800}
_SECONDS |= {"MONTH": 31 * 86_400, "QUARTER": 92 * 86_400, "YEAR": 366 * 86_400}


@dataclass(frozen=True)
class Definition:
    kind: str
    entity: str | None = None
    columns: tuple[str, ...] = ()
    measure: str | None = None
    """`IDENTITY` for a rule about each value, else the aggregate that is compared."""
    operator: str | None = None
    parameters: models.AssertionStdParametersClass | None = None
    sql: str | None = None
    nulls_fail: bool = False
    tolerated: int = 0
    sla: timedelta | None = None


def definition(info: models.AssertionInfoClass) -> Definition:
    if fresh := info.freshnessAssertion:
        every = fresh.schedule.fixedInterval if fresh.schedule else None
        return Definition("freshness", fresh.entity, sla=_span(every.multiple, every.unit) if every else None)
    if metric := info.sqlAssertion:
        sql = metric.statement if metric.type == "METRIC" else None
        return Definition("sql", metric.entity, (), "METRIC", str(metric.operator), metric.parameters, sql)
    if info.fieldAssertion:
        return _field(info.fieldAssertion)
    if custom := info.customAssertion:
        if (given := info.customProperties).get("dbt_freshness_test"):
            level = "error" if "error_after_count" in given else "warn"
            sla = _span(given.get(f"{level}_after_count"), given.get(f"{level}_after_period"))
            return Definition("freshness", custom.entity, sla=sla)
        return _standard(custom, custom.entity, custom.fields or [custom.field or ""])
    if dataset := info.datasetAssertion:
        return _standard(dataset, dataset.dataset, dataset.fields or [])
    other = info.volumeAssertion or info.schemaAssertion
    return Definition(str(info.type).lower(), other.entity if other else None)


def assertion_name(urn: str, info: models.AssertionInfoClass | None) -> str:
    """Names reach workflow ids, so this is never the description, which can quote values."""
    if info is None:
        return f"assertion {urn.rpartition(':')[2][:40]}"
    native = info.customAssertion or info.datasetAssertion
    found = definition(info)
    on = f" on {', '.join(found.columns)}" if found.columns else ""
    return ((native.nativeType if native else None) or f"{found.kind} assertion{on}")[:MAX_NAME]


def _standard(
    rule: models.CustomAssertionInfoClass | models.DatasetAssertionInfoClass, entity: str, fields: list[str]
) -> Definition:
    columns = tuple(filter(None, map(_column, fields)))
    measure, operator = (str(each) if each else None for each in (rule.aggregation, rule.operator))
    kind = "column" if columns else "table"
    return Definition(kind, entity, columns, measure, operator, rule.parameters, rule.logic)


def _field(info: models.FieldAssertionInfoClass) -> Definition:
    values, metric = info.fieldValuesAssertion, info.fieldMetricAssertion
    rule = values or metric
    columns = (_column(rule.field.path),) if rule else ()
    if metric and not info.filter:
        return Definition(
            "column", info.entity, columns, str(metric.metric), str(metric.operator), metric.parameters
        )
    if values and not (info.filter or values.transform):
        limit = values.failThreshold
        if limit.type == "COUNT" or not limit.value:
            return Definition(
                *("column", info.entity, columns, "IDENTITY", str(values.operator), values.parameters),
                nulls_fail=not values.excludeNulls,
                tolerated=limit.value,
            )
    return Definition("column", info.entity, columns)


def _span(count: object, unit: object) -> timedelta | None:
    try:
        seconds = float(str(count)) * _SECONDS[str(unit).upper()]
        return timedelta(seconds=seconds) if 0 < seconds < 100 * _SECONDS["YEAR"] else None
    except (ValueError, KeyError):
        return None


def _column(field: str) -> str:
    """The name in a field path or a schemaField URN."""
    split = urns.split_column(field)
    return urns.plain_path(split[1] if split else field).strip('"`')
