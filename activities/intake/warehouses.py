"""Keeps apart what belongs to different warehouses, such as production and a developer's schema."""

from collections.abc import Iterable

from rootcase.cases.models.case import Case, Promotion
from rootcase.cases.store import Store
from rootcase.errors import UserError
from rootcase.warehouse.dbt.deferral import named_in
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.session import Session


def adopt_cases(store: Store, project: Project, warehouse: str) -> None:
    """A case of schema 7 names no warehouse, but its queries name the relations that they read."""
    for case in store.unplaced():
        tested = [asset for check in case.checks for asset in check.assets]
        if case.cost.warehouse_queries and _reads(
            project, tested, " ".join(q.sql for q in store.queries(case.id))
        ):
            with store.edit(case.id) as (stored, _):
                stored.warehouse = warehouse


def promotions_on(
    store: Store, project: Project, warehouse: str, *, active_only: bool = True
) -> list[Promotion]:
    """One on a source holds wherever that same table is read."""

    def is_ours(each: Promotion) -> bool:
        rule = each.invariant
        if rule.asset not in project.nodes:
            return each.warehouse in ("", warehouse)
        same_place = not each.warehouse or each.warehouse.rpartition("/")[0] == warehouse.rpartition("/")[0]
        return each.warehouse == warehouse or (same_place and _reads(project, [rule.asset], rule.sql))

    return list(filter(is_ours, store.promotions(active_only)))


def require_its_warehouse(case: Case, session: Session) -> None:
    if case.warehouse not in ("", session.target.warehouse):
        raise UserError(
            f"Case {case.id} is about {case.warehouse}, but dbt last ran on {session.target.warehouse}.",
            "Run dbt on the case's target again, or give each target its own --target-path.",
        )


def is_on(case: Case, warehouse: str) -> bool:
    return case.warehouse == warehouse or not (case.warehouse or case.cost.warehouse_queries)


def _reads(project: Project, assets: Iterable[str], sql: str) -> bool:
    """False only where the SQL has one of the assets under another database or schema."""
    relations = (project.nodes[each].relation for each in assets if each in project.nodes)
    return all(named_in(sql, each) in (each, None) for each in relations if each)
