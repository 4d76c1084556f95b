"""A model whose stored rows are not what its SQL gives now, and why. The repair computes it afresh."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.cases.models.finding import CodeChange
from rootcase.cases.wording import count, listed
from rootcase.proof.change import Change, Detail, History, Repair, Strength
from rootcase.proof.code.history import find_changes, shown
from rootcase.proof.code.revert import Reverter
from rootcase.proof.code.text import what_changed
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.replay.replayer import steady
from rootcase.proof.tables.disclosure import withholds
from rootcase.proof.tables.fields import family_of
from rootcase.proof.tables.regions import when
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.compile.on_a_copy import CompileError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql.text import literal, plain_spaces
from rootcase.warehouse.sql.tree import Expr, any_of, column, count_if, named, stacked, text_key, tree

_RANDOM = re.compile(
    r"\b(random|uuid\w*|gen_random_uuid)\s*\(|\b(using\s+sample|tablesample)\b", re.IGNORECASE
)
_WRITES = re.compile(r"\b(update|delete|insert|merge)\b|\{\{", re.IGNORECASE)


def measure(inquiry: Inquiry) -> Iterator[Change]:
    for node in (node for node in inquiry.path if node.materialized == "incremental"):
        if inquiry.replayer.template(node.id):
            yield from _drifted(inquiry, node)
        elif problem := inquiry.replayer.full_refresh.problems.get(node.id):
            inquiry.limit(f"{node.label} was not compared with its full refresh: {problem}.")
    yield from (change for node in _suspect_tables(inquiry) for change in _drifted(inquiry, node))


def _suspect_tables(inquiry: Inquiry) -> list[Node]:
    """Those above a check that does better once they are all rebuilt."""
    replayer = inquiry.replayer
    tables = [
        n for n in inquiry.path if n.kind == "model" and n.materialized == "table" and replayer.template(n.id)
    ]
    suspects: set[str] = set()
    for check in (check for check in inquiry.checks if check.kind != "freshness"):
        above = frozenset(node.id for node in tables if node.id in inquiry.reads[check.id]) - {check.id}
        if not above <= suspects:
            subject, rebuilt = replayer.subject(check), Repair("with its tables rebuilt", refresh=above)
            if replayer.run(subject, [rebuilt]).better_than(replayer.run(subject)):
                suspects |= above
    return [node for node in tables if node.id in suspects]


@dataclass
class Drift:
    """The stored rows beside fresh ones, on the columns that the checks read."""

    inquiry: Inquiry
    node: Node
    types: dict[str, str]
    repair: Repair

    @cached_property
    def key(self) -> list[str]:
        declared = self.node.config.get("unique_key") or ()
        names = [
            str(each).strip('" ').lower()
            for each in (declared.split(",") if isinstance(declared, str) else declared)
        ]
        found = [name for name in self.types if name.lower() in names]
        return found if len(found) == len(names) else []

    @cached_property
    def watermark(self) -> str | None:
        """The column of which the incremental branch takes the greatest stored value."""
        with suppress(SqlglotError):
            for greatest in sqlglot.parse_one(
                plain_spaces(self.node.sql or ""), self.inquiry.project.dialect
            ).find_all(exp.Max):
                select, inner = greatest.parent_select, greatest.find(exp.Column)
                table = select.find(exp.Table) if select else None
                if (
                    inner
                    and table
                    and self.node.relation
                    and table.name.lower() == self.node.relation.name.lower()
                ):
                    return next(
                        (n for n in self.types if n.lower() == inner.name.lower() and self.harmless(n)), None
                    )
        return None

    def harmless(self, name: str) -> bool:
        return family_of(self.types[name]) in ("time", "number") and not withholds(
            self.inquiry.session, ColumnRef(self.node.id, name.lower())
        )

    @cached_property
    def compared(self) -> list[str]:
        read = {name for reads in self.inquiry.reads.values() for name in reads.get(self.node.id, ())}
        return [name for name in self.types if name.lower() in read or name in self.key]

    @cached_property
    def differing(self) -> Expr:
        """Each row that is stored `n` times more often than it should be, and how often it is `due`."""
        fresh = self.inquiry.replayer.stand_ins(self.repair)[self.node.id]
        cells = [
            named(
                text_key([steady(column(name), self.types[name]) for name in self.compared] or [tree("1")]),
                "content",
            ),
            named(text_key([column(name) for name in self.key] or [tree("1")]), "k"),
            named(
                tree("CAST({} AS INT)", any_of(tree("{} IS NULL", column(name)) for name in self.key)),
                "keyless",
            ),
            named(column(self.watermark) if self.watermark else 0, "mark"),
        ]
        select = "SELECT {}, {} AS side FROM {} AS t"
        both = stacked([tree(select, cells, 1, source_of(self.node)), tree(select, cells, -1, fresh)])
        return tree(
            """SELECT k, max(keyless) AS keyless, min(mark) AS mark, sum(side) AS n, count(CASE WHEN side <
            0 THEN 1 END) AS due
            FROM {} AS t GROUP BY content, k HAVING sum(side) <> 0""",
            both,
        )

    def reasons(self) -> tuple[int, list[str]]:
        """How many rows differ, and what is known of why."""
        stored = source_of(self.node)
        top = (
            tree("SELECT max({}) FROM {} AS t", column(self.watermark), stored)
            if self.watermark
            else tree("-1")
        )
        totals = [
            tree("sum(CASE WHEN {} THEN abs(n) ELSE 0 END)", tree(test, top))
            for test in (
                "n > 0",
                "n < 0",
                "n > 0 AND keyless > 0",
                "n > 0 AND due > 0",
                "n < 0 AND mark <= {}",
            )
        ]
        both = tree(
            "SELECT count(*) FROM (SELECT k FROM {} AS t GROUP BY k HAVING min(n) < 0 AND max(n) > 0) AS t",
            self.differing,
        )
        query = tree("SELECT {}, {} FROM {} AS t", totals, both if self.key else 0, self.differing)
        found = self.inquiry.ask(query, f"rows of {self.node.label} that differ from what its SQL gives").one
        extra, missing, keyless, repeated, passed, outdated = (int(each or 0) for each in found)
        told = []
        if keyless:
            told.append(self._null_key(keyless))
        elif repeated:
            why = (
                ""
                if self.key or self.node.materialized != "incremental"
                else ", and it has no unique_key to merge them on"
            )
            told.append(
                f"{count(repeated, 'row')} of it {'is' if repeated == 1 else 'are'} stored twice{why}"
            )
        if outdated:
            told.append(f"it holds outdated values for {count(outdated, 'key')}")
        if (lacking := missing - outdated) > 0:
            told.append(f"it lacks {count(lacking, 'row')}{self._watermark(passed, lacking)}")
        if (surplus := extra - max(keyless, repeated) - outdated) > 0:
            told.append(f"it holds {count(surplus, 'row')} that its SQL no longer gives")
        return max(extra, missing), told

    def _null_key(self, rows: int) -> str:
        counts = [count_if(tree("{} IS NULL", column(name))) for name in self.key]
        nulls = self.inquiry.ask(
            tree("SELECT {} FROM {} AS t", counts, source_of(self.node)),
            f"nulls in the key of {self.node.label}",
        ).one
        names = listed([name for name, number in zip(self.key, nulls, strict=True) if number])
        return (
            f"{names} is null in its unique_key, and a null never matches, so runs have added "
            f"{count(rows, 'row')} again"
        )

    def _watermark(self, passed: int, lacking: int) -> str:
        if not self.watermark or 2 * passed < lacking:
            return ""
        name, timed = self.watermark, family_of(self.types[self.watermark]) == "time"
        position = tree("epoch_us(CAST({} AS TIMESTAMP))" if timed else "CAST({} AS DOUBLE)", column(name))
        first = next(iter(self.key or self.types))
        example = tree("min({})", column(first)) if self.harmless(first) and first != name else tree("NULL")
        select = (
            "SELECT {0}, count(*), {1} FROM {2} AS t WHERE {0} IS NOT NULL GROUP BY 1 ORDER BY 1 "
            "DESC LIMIT 20"
        )
        latest = self.inquiry.ask(
            tree(select, position, example, source_of(self.node)), f"the watermark of {self.node.label}"
        ).rows
        mark = when(latest[0][0]) if timed else f"{latest[0][0]:.15g}"
        # The watermark is stuck if a few rows lie further beyond the rest than the rest are spread.
        leap = next(
            (
                i
                for i in range(1, len(latest) // 2 + 1)
                if latest[i - 1][0] - latest[i][0] > 3 * (latest[i][0] - latest[-1][0])
            ),
            0,
        )
        if not leap:
            return (
                f" whose {name} is at or before its watermark of {mark}, so that no incremental run adds them"
            )
        row = f"{first} = {literal(latest[0][2])}" if latest[0][2] is not None else count(latest[0][1], "row")
        rest = when(latest[leap][0]) if timed else f"{latest[leap][0]:.15g}"
        return (
            f", because its watermark is stuck: {name} is {mark} for {row}, while the other rows end "
            f"at {rest}"
        )


def _drifted(inquiry: Inquiry, node: Node) -> Iterator[Change]:
    types = inquiry.session.warehouse.columns(node.relation) if node.relation else None
    incremental = node.materialized == "incremental"
    compared = "its full refresh" if incremental else "its SQL"
    repair = Repair(
        f"with {node.label} {'fully refreshed' if incremental else 'rebuilt'}", refresh=frozenset({node.id})
    )
    if not types:
        return
    read = {name for reads in inquiry.reads.values() for name in reads.get(node.id, ())}
    absent = sorted(
        (read & inquiry.session.lineage.of(node.id).columns.keys()) - {name.lower() for name in types}
    )
    try:
        rows, reasons = (
            (0, [f"it lacks the column {listed(absent)}"])
            if absent
            else Drift(inquiry, node, types, repair).reasons()
        )
    except QueryError as error:
        if node.id not in (check.id for check in inquiry.checks):
            inquiry.limit(f"{node.label} was not compared with {compared}: {error.message.splitlines()[0]}")
        return
    if not reasons:
        inquiry.rule_out(
            node.id,
            None,
            f"a difference between {node.label} and {compared}",
            "They agree on the columns that the check reads.",
        )
        return
    edit = _latest_edit(inquiry, node) if incremental else None
    yield Change(
        node.id,
        None,
        "incremental_drift" if incremental else "stale_table",
        (
            f"The incremental model {node.label} has drifted from its full refresh"
            if incremental
            else f"The table {node.label} was edited or not rebuilt"
        )
        + f": {'; '.join(reasons)}",
        f"Run `dbt build --full-refresh -s {node.name}+`, then correct the model's incremental filter "
        "or unique_key, or it will drift again."
        if incremental
        else f"Run `dbt run -s {node.name}+`. Find out what wrote to the table, or why dbt left it out.",
        History(Strength.PAST, "Its stored rows differ from what its SQL gives from scratch."),
        Detail.ROWS,
        note=f"Its SQL was also edited{what_changed(edit.diff)}." if edit else "",
        rows=rows or None,
        probe=repair,
        repair=repair,
        witness=compared if incremental else "its SQL, over its present parents",
        edit=edit,
        doubt=_doubt(inquiry, node),
    )


def _latest_edit(inquiry: Inquiry, node: Node) -> CodeChange | None:
    for revision in find_changes(inquiry, [node]):
        if revision.key == ("source", node.id) and revision.variant and revision.strength >= Strength.PAST:
            with suppress(CompileError):
                Reverter(inquiry).revert(revision, revision.variant, [node])
                return shown(inquiry, revision)
    return None


def _doubt(inquiry: Inquiry, node: Node) -> str:
    template = inquiry.replayer.template(node.id)
    if template and _RANDOM.search(template.render({})):
        return "Its SQL draws random values, so no two builds agree."
    if any(
        _WRITES.search(str(hook).replace("{{ this }}", "")) for hook in node.config.get("post-hook") or ()
    ):
        return "It has a post-hook that may change its rows, which a replay does not run."
    return ""
