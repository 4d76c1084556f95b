"""A row's twin as the witness: it says that the other row is extra, and either may be kept."""

import math
from dataclasses import replace

from rootcase.cases.wording import listed
from rootcase.proof.change import Change, Repair
from rootcase.proof.compare.past import Past
from rootcase.proof.compare.repeats import stamps
from rootcase.proof.compare.validity import next_start
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.locate import FEW_ROWS
from rootcase.proof.tables.profile import row_hash
from rootcase.warehouse.sql.text import DIALECT
from rootcase.warehouse.sql.tree import Expr, all_of, count_if, tree, unless

RANK = 10
_SNAPSHOT_STAMPS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from")


def explain(change: Change) -> Change | None:
    return _copies(change) or _history(change) or _closed_ranges(change)


def _copies(change: Change) -> Change | None:
    past, flag = change.past, change.marked and change.marked.flag
    if not (past and flag) or change.column or change.kind not in ("duplicates", "conflicting_rows"):
        return None
    table, claim, doubt = past.table, change.claim, ""
    natural = change.facts["before"] != "0"
    if change.kind == "conflicting_rows":
        stamped = [*stamps(past), *filter(None, map(table.snapshot_column, _SNAPSHOT_STAMPS))]
        differing = change.facts["differing"].split("\n")
        if not set(differing) <= {field.column for field in stamped}:
            return None
        claim = claim.replace("which differ in", "which differ only in")
        witness = f"the row's twin, equal in all but {listed(differing)}"
    elif list(change.subject) == table.columns:
        witness = "the row's exact copy"
        doubt = (
            "Healthy rows have exact copies too, so some of these may be real."
            if natural and not table.own_id
            else ""
        )
    else:
        witness, doubt = (
            "the row's twin under an earlier id",
            _real_repeats(past, change.subject, flag, natural),
        )
    return replace(
        change,
        kind="duplicates",
        claim=claim,
        next_step=f"Remove the extra rows from {table.label}, and find out why they were loaded twice.",
        repair=Repair("with the extra copies removed", {table.id: table.without(flag)}),
        witness=witness,
        doubt=doubt,
        facts={"patch": f"Deduplicate {table.label}"}
        | ({"distinct": ""} if list(change.subject) == table.columns else {}),
    )


def _real_repeats(past: Past, content: tuple[Field, ...], flag: Expr, natural: bool) -> str:
    table, own = past.table, past.table.own_id
    assert own
    order = [
        *(field.sql for field in table.columns if field != own and field not in content),
        tree("length({})", own.text),
    ]
    tied = tree("count(*) OVER (PARTITION BY {}, {}) > 1", row_hash(content), order)
    rows, undecided = table.count([flag, all_of([flag, tied])], f"twins in {table.label}")
    if natural:
        return "Healthy rows have such twins too, so some of these may be real."
    variety = math.prod(max(1, table.now.rows - table.now.repeats(field.key)) for field in content)
    if table.now.rows**2 / variety > rows:
        return "Its columns hold so few values that rows could repeat by chance."
    if rows < FEW_ROWS and not any(field.type.startswith("TIMESTAMP") for field in content):
        return "So few rows, with no time of day, can be real repeats."
    return f"Nothing shows which {own.label} is the original." if undecided and not own.integer else ""


def _history(change: Change) -> Change | None:
    """Rows that share a key are versions, where a flag or an open end picks just one of each."""
    past = change.past
    if not past or change.kind != "conflicting_rows" or past.table.node.kind == "snapshot":
        return None
    table, key = past.table, [field.sql for field in change.subject]
    for field in (
        f for f in table.columns if f.column in change.facts["differing"].split("\n") and not f.private
    ):
        values = table.stats(field).values or {}
        if field.family == "flag" or (len(values) == 2 and past.recorded and not table.before(field)):
            value = max(values, key=values.__getitem__)
            current = tree(
                "{} = {}",
                field.sql,
                value == "true" if field.family == "flag" else int(value) if field.integer else value,
            )
        elif field.family == "time":
            stats = table.stats(field)
            last = tree("SELECT max({}) FROM {} AS t", field.sql, table.source)
            current = tree("{} IS NULL", field.sql) if stats.nulls else tree("{} = {}", field.sql, last)
        else:
            continue
        groups = tree(
            "SELECT count(*) AS n, {} AS current_rows FROM {} AS t GROUP BY {}",
            count_if(current),
            table.source,
            key,
        )
        counts = [
            tree("count(*)"),
            count_if(tree("current_rows = 1")),
            count_if(tree("n > 1 AND current_rows <> 1")),
        ]
        keys, picked, unclear = table.ask(
            tree("SELECT {} FROM {} AS t", counts, groups), f"whether {table.name(field)} picks one version"
        ).one
        if not unclear and picked >= 0.9 * keys:
            names = ", ".join(each.column for each in change.subject)
            return replace(
                change,
                kind="history_rows",
                claim=(
                    f"{table.label} now keeps earlier versions of a row for one {names}, and "
                    f"{field.label} tells which is current"
                ),
                next_step=f"Filter on {field.label} in the first model that reads {table.label}.",
                probe=Repair("with only the current rows", {table.id: table.without(unless(current))}),
                may_be_right=True,
                assumption=f"The models that read {table.label} assume one row for each {names}.",
                facts={"keep": current.sql(DIALECT)},
            )
    return None


def _closed_ranges(change: Change) -> Change | None:
    """Each healthy range ended where the next began, or the day before."""
    past, flag = change.past, change.marked and change.marked.flag
    if not (past and flag and change.column) or change.kind != "duplicates":
        return None
    table, (*key, start, end) = past.table, change.subject
    following = next_start(key, start)
    lag = tree("{} - {}", end.position, start.position_of(following))
    query = tree(
        "SELECT count(lag), min(lag), max(lag) FROM (SELECT {} AS lag, {} AS wrong FROM {} AS t) AS "
        "t WHERE NOT coalesce(wrong, FALSE)",
        lag,
        flag,
        table.source,
    )
    rows, least, most = table.ask(query, f"where the healthy ranges of {table.label} end").one
    if rows < 2 or least != most or end.family != "time" or past.altered(start):
        return None
    closed = end.typed(tree("{} + to_microseconds({})", following, least))
    repair = Repair(
        "with each range closed where the next one starts", {table.id: table.changing({end: closed}, flag)}
    )
    witness = f"the next {start.label}, at which every healthy range ends"
    doubt = "Closing the earlier range clears the check, but the later row may be the one that is wrong."
    only_ends_changed = past.altered(end) and table.then and table.then.rows == table.now.rows
    return replace(change, repair=repair, witness=witness, doubt="" if only_ends_changed else doubt)
