"""The plainest SELECT that gives the rows of a proven repair."""

from contextlib import suppress

from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.cases.models.finding import Cause
from rootcase.proof.inquiry import Inquiry
from rootcase.remedies.draft import NoPatch
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.privacy.masking import MASK
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import Expr, any_of, relation, tree, unless


def plainest(inquiry: Inquiry, cause: Cause, table: Relation) -> Expr:
    repair = _repair(inquiry, cause)

    def digest(rows: Expr) -> object:
        query = tree("SELECT count(*), sum(hash(kept_row)) FROM {} AS kept_row", rows)
        return inquiry.ask(query, f"whether another rule gives the repaired rows of {table.name}").one

    def gives_the_repair(form: Expr) -> bool:
        with suppress(QueryError):
            return form == repair or digest(form) == digest(repair)
        return False

    if not gives_the_repair(repair.transform(_ties_reversed)):
        raise NoPatch("nothing in the rows says which of them to keep")
    forms = [tree("SELECT DISTINCT * FROM {} AS t", relation(table.sql))] if "distinct" in cause.facts else []
    forms.append(repair.transform(_unhashed).transform(_first_rows))
    return next(filter(gives_the_repair, forms), repair)


def _repair(inquiry: Inquiry, cause: Cause) -> Expr:
    sql = cause.repair_sql.get(cause.asset, "")
    if MASK in sql:
        raise NoPatch("it would hold values of a PII column")
    if Template.of(sql, None, inquiry.project).assets != {cause.asset}:
        raise NoPatch("the repair takes its values from another table")
    try:
        return verbatim.parsed(sql, inquiry.project.dialect)
    except SqlglotError:
        raise NoPatch("its SQL could not be written out") from None


def _is_hash(node: Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() == "hash"


def _ties_reversed(node: Expr) -> Expr:
    """The repair breaks ties by a hash, which may choose only among rows that are alike."""
    if isinstance(node, exp.Ordered) and _is_hash(node.this):
        node.set("desc", True)
    return node


def _unhashed(node: Expr) -> Expr:
    """Partitions by the columns themselves, and breaks no ties."""
    if isinstance(node, exp.Window):
        parts = (key.expressions if _is_hash(key) else [key] for key in node.args.get("partition_by") or ())
        node.set("partition_by", [each for part in parts for each in part])
        if order := node.args.get("order"):
            order.set("expressions", [each for each in order.expressions if not _is_hash(each.this)])
            node.set("order", order if order.expressions else None)
    return node


def _first_rows(node: Expr) -> Expr:
    """`key IS NULL OR row_number() = 1`, where the repair denies the opposite."""
    if not (isinstance(node, exp.Not) and isinstance(node.this, exp.Coalesce) and node.find(exp.Window)):
        return node
    flag = node.this.this.unnest()
    return any_of(map(_denied, flag.flatten() if isinstance(flag, exp.And) else [flag]))


def _denied(condition: Expr) -> Expr:
    match condition:
        case exp.GT(this=exp.Window() as number, expression=exp.Literal(this="1")):
            return tree("{} = 1", number)
        case exp.Not(this=exp.Is() as is_null):
            return is_null
    return unless(condition)
