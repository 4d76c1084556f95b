"""A source's writes and daily rows, measured from its time column in the warehouse."""

import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from rootcase.cases.models.alarm import Unchecked
from rootcase.patrolling.detectors.freshness import MIN_WRITES
from rootcase.patrolling.series import Clock, Series, Sla
from rootcase.proof.tables.fields import family_of
from rootcase.warehouse.connection import QueryError, Warehouse
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.privacy.masking import Pii
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.text import ident

DAYS = 70
MAX_TRIES = 2
EVENT_LAG = timedelta(days=1)
"""The time of an event does not say when it was loaded, which may be once a day."""

_NO_ARRIVAL = re.compile(
    r"birth|dob|due|expir|until|delet|cancel|(^|_)(to|end|ends|ended)(_|$)|plann|schedul"
)
_LOADER = re.compile(r"load|sync|ingest|extract|etl|batch|emitted|inserted|received|export|^_", re.I)
_RESTAMPED = re.compile(r"updat|modif|chang|last")


def measure(warehouse: Warehouse, pii: Pii, node: Node, series: Series, at: datetime) -> Series | Unchecked:
    """The series with what the warehouse adds to it, for one query, or two if the first column is of no use.

    Only a source is measured: a model is late or short because its source is.
    """
    if node.kind != "source" or node.relation is None:
        return series
    declared = node.freshness
    if declared and declared.error_after_seconds:
        within = timedelta(seconds=declared.error_after_seconds)
        if series.sla is None or within < series.sla.within:
            series = replace(series, sla=Sla(within, "its dbt source freshness"))
    if not (declared and declared.loaded_at) and series.writes and series.row_counts:
        return series
    if not pii.known:
        return Unchecked(origin=series.urn, reason=f"{series.name} was not read: its PII marks are unknown.")
    best = series
    for clock, lag in _clocks(warehouse, pii, node)[:MAX_TRIES]:
        try:
            hours = warehouse.query(_by_hour(clock, at), f"the rows of {node.label} in each hour").rows
        except QueryError as error:
            reason = f"The times in {series.name} could not be read: {error.message.splitlines()[0]}"
            return Unchecked(origin=series.urn, reason=reason)
        writes = tuple(newest.replace(tzinfo=UTC) for newest, _ in hours)
        daily: Counter[date] = Counter()
        for newest, rows in hours:
            daily[newest.date()] += rows
        # The catalog's record of writes is better than the times of events, and a date is too coarse
        # to hold against an SLA that did not name it.
        if lag and (series.writes or (series.sla and lag > EVENT_LAG)):
            return replace(series, daily=tuple(daily.items()))
        found = replace(series, writes=writes, daily=tuple(daily.items()), clock=clock, lag=lag)
        if len(writes) >= MIN_WRITES:
            return found
        if writes and best is series:
            # A table that is loaded whole has one load time, and only its profiles have a history.
            best = replace(found, daily=())
            if series.sla:
                break
    return best


def _clocks(warehouse: Warehouse, pii: Pii, node: Node) -> list[tuple[Clock, timedelta]]:
    """The declared column, then those that the loader wrote, then events, each with how late it may be."""
    assert node.relation
    declared, table = node.freshness, node.relation.sql
    wanted = declared.filter if declared else None
    where = f" WHERE {verbatim.value(wanted, warehouse.dialect)}" if wanted else ""
    columns = warehouse.columns(node.relation) or {}
    types = {name.lower(): kind for name, kind in columns.items()}

    def clock(name: str, sql: str, event: bool) -> tuple[Clock, timedelta]:
        rows = f"SELECT make_timestamp(epoch_us({sql})) AS t FROM {table}{where}"
        lag = EVENT_LAG * (event + (types.get(name.lower()) == "DATE"))
        return Clock(node.id, name, rows, settled=event and not _RESTAMPED.search(name.lower())), lag

    found = []
    given = declared.loaded_at if declared else None
    if given and not any(pii.covers(node.id, name) for name in types if name in given.lower()):
        found.append(clock(given.strip('"'), verbatim.value(given, warehouse.dialect), event=False))
    names = [
        name
        for name, kind in columns.items()
        if family_of(kind) == "time"
        and not (_NO_ARRIVAL.search(name.lower()) or pii.covers(node.id, name))
        and not (found and found[0][0].column.lower() == name.lower())
    ]
    names.sort(key=lambda name: (not _LOADER.search(name), bool(_RESTAMPED.search(name.lower()))))
    return found + [clock(name, ident(name), not _LOADER.search(name)) for name in names]


def _by_hour(clock: Clock, at: datetime) -> str:
    """Counted back from the newest row, so that a feed that stopped long ago still has a last write."""
    return (
        f"SELECT max(t) AS newest, count(*) AS n FROM ({clock.rows}) AS r "
        f"WHERE epoch(t) BETWEEN 0 AND {at.timestamp()} GROUP BY date_trunc('hour', t) "
        f"QUALIFY max(t) > max(max(t)) OVER () - INTERVAL {DAYS} DAY ORDER BY 1"
    )
