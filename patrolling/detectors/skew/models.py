"""Runs the skew detector for each model's own training time, and makes one alarm of each drift."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from rootcase.cases.models.alarm import Alarm, Reach, Unchecked
from rootcase.config.patrol import PatrolSettings
from rootcase.patrolling.detectors.skew.columns import detect, names_an_identifier
from rootcase.patrolling.facts import Column, Estate, Model
from rootcase.patrolling.series import Series
from rootcase.warehouse.dbt.nodes import Node


class Skewed:
    def __init__(self, estate: Estate, settings: PatrolSettings) -> None:
        self._estate = estate
        self._settings = settings
        self._readers: dict[str, list[tuple[Model, set[str] | None]]] = defaultdict(list)
        self._alarms: dict[Column, dict[str, Alarm]] = defaultdict(dict)
        self._unchecked: dict[str, Unchecked] = {}
        for model in estate.models.values():
            for table, columns in _read_by(estate, model).items():
                self._readers[table].append((model, columns))

    def add(self, series: Series, public: Collection[str], node: Node | None) -> None:
        readers = self._readers.get(series.urn, [])
        for model, columns in readers if series.profiles else readers[:1]:
            limits = self._settings.thresholds_for(model.urn, model.owners)
            for found in detect(
                series,
                model.trained_at,
                columns,
                psi=limits.psi,
                min_rows=limits.min_rows,
                private=lambda column: column not in public,
                node=node,
            ):
                if isinstance(found, Alarm):
                    self._alarms[series.urn, found.column or ""][model.urn] = found
                else:
                    self._unchecked[series.urn + found.reason] = found

    def found(self) -> Iterator[Alarm | Unchecked]:
        """For each model, a drift is reported at the highest column that shows it."""
        estate = self._estate
        yield from self._unchecked.values()
        above = {column: set(estate.above([column])) & self._alarms.keys() for column in self._alarms}
        for column, alarms in sorted(self._alarms.items()):
            higher = [other for other in above[column] if column not in above[other] or other < column]
            own = alarms.keys() - {model for other in higher for model in self._alarms[other]}
            if own:
                worst = max(
                    (alarms[model] for model in sorted(own)), key=lambda it: float(it.figures["psi"] or 0)
                )
                yield worst.model_copy(update={"models": self._reach(column, own)})
            else:
                reason = f"{estate.name(column[0])}.{column[1]} drifted with {estate.name(min(higher)[0])}."
                yield Unchecked(detector="skew", origin=column[0], column=column[1], reason=reason)

    def _reach(self, column: Column, models: set[str]) -> list[Reach]:
        found = {
            it.model: it for it in (*self._estate.reach(column[0]), *self._estate.reach_of_column(column))
        }
        return [found[model] for model in sorted(models)]


def _read_by(estate: Estate, model: Model) -> dict[str, set[str] | None]:
    """The columns of each table that reach the model. None where nothing tells which of them do."""
    direct = {need.column for need in model.needs if need.basis != "table" and not need.is_key}
    columns = defaultdict(set)
    for table, name in estate.above(need.column for need in model.needs if not need.is_key):
        # Identifiers move on by their nature.
        if (table, name) in direct or not names_an_identifier(name):
            columns[table].add(name)
    trained_on = (
        estate.tables_read_by(via) for via in estate.parents[model.urn] if via not in model.features
    )
    whole = dict.fromkeys(table for tables in trained_on for table in tables if table not in estate.logged)
    return {**whole, **columns}
