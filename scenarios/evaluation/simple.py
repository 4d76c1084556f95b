"""Two simple ways to guess an origin, which show what the engine adds."""

import re
from contextlib import suppress
from pathlib import Path
from statistics import median

import duckdb

from rootcase.cases.models.finding import Check, Record
from rootcase.scenarios.injector.bench import connect, read_project, warehouse_of
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.results import failing_checks, load_run
from rootcase.warehouse.sql.text import ident

_KEPT = Path("target", "guesses.json")
_NUMBER = re.compile(r"[A-Z]*INT(EGER)?|DECIMAL\(.*\)|DOUBLE|FLOAT")
Profile = dict[str, float]
"""Each statistic by a name that includes its column and that column's type."""


class Guesses(Record):
    """Each method's answer. It is taken to be right if it holds an asset of every true origin."""

    most_upstream_test: list[str]
    largest_profile_change: list[str]


def guess(incident: Path, healthy: Path) -> Guesses:
    with suppress(OSError, ValueError):
        return Guesses.model_validate_json((incident / _KEPT).read_bytes())
    project = read_project(incident)
    checks = failing_checks(project, load_run(project))
    warehouse = warehouse_of(project)
    guesses = Guesses(
        most_upstream_test=most_upstream_test(project, checks),
        largest_profile_change=largest_profile_change(project, checks, healthy / warehouse.name, warehouse),
    )
    (incident / _KEPT).write_text(guesses.model_dump_json(), encoding="utf-8")
    return guesses


def most_upstream_test(project: Project, checks: list[Check]) -> list[str]:
    """The failing check with the least above it, and the assets that it tests."""
    first = min(checks, key=lambda check: len(project.upstream(*check.assets)))
    return list(dict.fromkeys((first.id, *first.assets)))


def largest_profile_change(project: Project, checks: list[Check], healthy: Path, now: Path) -> list[str]:
    """The asset above the failing checks whose profile moved most. A near tie goes to the most upstream."""
    above = project.upstream(*(asset for check in checks for asset in check.assets))
    relations = {asset: relation.sql for asset in above if (relation := project.nodes[asset].relation)}
    before, after = _profiles(healthy, relations), _profiles(now, relations)
    both = [asset for asset in relations if asset in before and asset in after]
    growths = {asset: after[asset]["rows"] / max(before[asset]["rows"], 1) for asset in both}
    usual = median([growth for growth in growths.values() if growth > 1] or [1])

    def change(asset: str) -> float:
        was, now_, growth = before[asset], after[asset], growths[asset]
        if was.keys() - now_.keys():
            return 1.0
        shares = [abs(was[name] - now_[name]) for name in was if name.startswith("share")]
        sizes = [_distance(was[name], now_[name]) for name in was if name.startswith("size")]
        # A lookup stays as it is and a table of events grows as usual. Neither is a change.
        return max(min(_distance(growth, 1), _distance(growth, usual)), *shares, *sizes)

    changes = {asset: change(asset) for asset in both}
    return [asset for asset in both if changes[asset] >= 0.9 * max(changes.values())][:1]


def _distance(one: float, other: float) -> float:
    return abs(one - other) / (abs(one) + abs(other)) if one or other else 0.0


def _profiles(warehouse: Path, relations: dict[str, str]) -> dict[str, Profile]:
    found = {}
    with connect(warehouse, read_only=True) as db:
        for asset, relation in relations.items():
            with suppress(duckdb.Error):  # A view above a broken source cannot be read.
                found[asset] = _profile(db, relation)
    return found


def _profile(db: duckdb.DuckDBPyConnection, relation: str) -> Profile:
    statistics = {"rows": "count(*)"}
    for name, type_, *_ in db.execute(f"describe {relation}").fetchall():
        column, label = ident(name), f"{name} {type_}"
        statistics[f"share filled {label}"] = f"count({column}) / count(*)"
        statistics[f"share distinct {label}"] = f"count(distinct {column}) / count(*)"
        if _NUMBER.fullmatch(type_):
            statistics[f"size mean {label}"] = f"avg({column})"
            statistics[f"size spread {label}"] = f"stddev_pop({column})"
        elif type_ == "VARCHAR":
            statistics[f"size length {label}"] = f"avg(length({column}))"
    [row] = db.execute(f"select {', '.join(statistics.values())} from {relation}").fetchall()
    return {name: float(value or 0) for name, value in zip(statistics, row, strict=True)}
