"""SQL from someone who is not trusted. What runs is rebuilt from a tree in which every node is known."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.warehouse.sql.text import DIALECT

MAX_LENGTH = 2000
MAX_TABLES = 3
MAX_ROWS = 30
MAX_REPLACEMENTS = 4
MAX_REPLACEMENT_LENGTH = 8
"""With the number of replacements, this bounds how far a text can be made to grow."""

# By sqlglot's names. None of these reads a file or a setting, is random, or tells the time.
_SCALAR = """Column Identifier Literal Null Boolean Paren Neg Not And Or Is In Between Case If Coalesce Nullif
    EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ Add Sub Mul Div IntDiv Mod Pow Abs Round Floor Ceil Sign Sqrt
    Ln Log Exp Least Greatest Cast TryCast DataType DataTypeParam DPipe Like ILike Lower Upper Trim Length
    Left Right Substring SplitPart StrPosition Contains StartsWith EndsWith Reverse Replace RegexpLike
    RegexpFullMatch RegexpExtract RegexpReplace JSONExtract JSONExtractScalar JSONPath JSONPathRoot
    JSONPathKey JSONPathSubscript StructExtract Interval Var Extract DateTrunc TimestampTrunc DateDiff
    Year Month Day Hour Minute DayOfWeek"""
_AGGREGATE = "Count CountIf Sum Avg Min Max Median Stddev Corr PercentileCont PercentileDisc ApproxDistinct"
_CLAUSES = (
    "Select From Join Where Group Having Order Ordered Limit Alias Table TableAlias Distinct Filter Star"
)
_SELECT_PARTS = {"expressions", "from_", "joins", "where", "group", "having", "order", "limit"}
_WORD = re.compile(r"[\w -]+")


class Refused(Exception):
    """Why something untrusted was not run, or earned nothing. The words are safe to show its author."""


@dataclass(frozen=True)
class Readable:
    """A relation of the project."""

    sql: str
    columns: Mapping[str, bool]
    """Whether each is private, by its physical name."""

    def find(self, name: str) -> str | None:
        return next((column for column in self.columns if column.lower() == name.lower()), None)


@dataclass(frozen=True)
class RowSql:
    """An expression over one row of a table."""

    sql: str
    """With the table as `t`."""
    text: str
    columns: frozenset[str]
    strings: tuple[str, ...]
    numbers: tuple[float, ...]
    chooses: bool
    """Whether it picks among values, as CASE or LEAST does."""


def row_expression(text: str, table: Readable) -> RowSql:
    """Refuses subqueries, aggregates, windows, and any use of a private column."""
    tree = _parse(text, _SCALAR)
    columns = set()
    for column in tree.find_all(exp.Column):
        if (name := table.find(column.name)) is None or column.db:
            raise Refused(f"The table has no column {column.name[:60]!r}.")
        if table.columns[name]:
            raise Refused(f"{name} is personal data, so no rule may be proposed on it.")
        columns.add(name)
        column.set("table", None)
        column.set("this", exp.to_identifier(name, quoted=None if name.isidentifier() else True))
    shown = _written(tree, _SCALAR)
    for column in tree.find_all(exp.Column):
        column.this.set("quoted", True)
        column.set("table", exp.to_identifier("t"))
    literals = [each for each in tree.find_all(exp.Literal) if not each.find_ancestor(exp.DataType)]
    try:
        numbers = tuple(float(each.name) for each in literals if not each.is_string)
    except ValueError:
        raise Refused("Write numbers in plain digits.") from None
    return RowSql(
        sql=f"({_written(tree, _SCALAR)})",
        text=shown,
        columns=frozenset(columns),
        strings=tuple(each.name for each in literals if each.is_string),
        numbers=numbers,
        chooses=bool(tree.find(exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Least, exp.Greatest)),
    )


def aggregate(text: str, readable: Callable[[str], Readable]) -> str:
    """One flat SELECT that aggregates. It returns one row more than `MAX_ROWS`, to show that it was cut."""
    allowed = f"{_SCALAR} {_AGGREGATE} {_CLAUSES}"
    tree = _parse(text, allowed)
    if not isinstance(tree, exp.Select) or len(list(tree.find_all(exp.Select))) > 1:
        raise Refused("Give one SELECT, with no subquery.")
    if any(value and part not in _SELECT_PARTS for part, value in tree.args.items()):
        raise Refused("Only FROM, JOIN, WHERE, GROUP BY, HAVING, ORDER BY and LIMIT are allowed.")
    if not any(each.find(exp.AggFunc) for each in tree.expressions):
        raise Refused("Select an aggregate, such as count(*). Rows are not returned.")
    if any(
        not isinstance(star.parent, exp.Count) or any(star.args.values()) for star in tree.find_all(exp.Star)
    ):
        raise Refused("Name the columns: * is allowed only in count(*).")
    if any(not join.args.get("on") or join.args.get("method") for join in tree.find_all(exp.Join)):
        raise Refused("Each JOIN needs ON.")
    tables = list(tree.find_all(exp.Table))
    if not 1 <= len(tables) <= MAX_TABLES:
        raise Refused(f"Read from 1 to {MAX_TABLES} tables.")
    scope = {table.alias_or_name.lower(): readable(".".join(p.name for p in table.parts)) for table in tables}
    if len(scope) < len(tables):
        raise Refused("Give each table an alias of its own.")
    _bind(tree, scope)
    asked = limit.expression if (limit := tree.args.get("limit")) else None
    fewer = asked and asked.is_int and 0 <= asked.to_py() <= MAX_ROWS
    tree.set("limit", exp.Limit(expression=asked if fewer else exp.Literal.number(MAX_ROWS + 1)))
    for index, table in enumerate(tables):
        if table.args.get("joins"):
            raise Refused("Write the joins one after another.")
        table.replace(exp.table_(f"_r{index}", alias=f"_t{index}"))
    sources = ", ".join(f"_r{index} AS (FROM {each.sql})" for index, each in enumerate(scope.values()))
    return f"WITH {sources}\n{_written(tree, allowed)}"


def _bind(tree: exp.Select, scope: Mapping[str, Readable]) -> None:
    """Every name becomes a known column, since DuckDB takes a table's name for its whole row."""
    outputs = {each.alias.lower() for each in tree.expressions if each.alias}
    private = []
    for column in list(tree.find_all(exp.Column)):
        found = [
            (index, name, table.columns[name])
            for index, (alias, table) in enumerate(scope.items())
            if column.table.lower() in ("", alias) and not column.db and (name := table.find(column.name))
        ]
        if not (found or column.table) and column.name.lower() in outputs and column.name[0] != "_":
            continue
        if len(found) != 1:
            raise Refused(f"{'Several tables have' if found else 'No table has'} {column.name[:60]!r}.")
        index, name, hidden = found[0]
        column.set("this", exp.to_identifier(name, quoted=True))
        column.set("table", exp.to_identifier(f"_t{index}"))
        if hidden:
            private.append(column)
    for column in private:
        parent = column.parent
        counted = isinstance(parent.parent if isinstance(parent, exp.Distinct) else parent, exp.Count)
        tested = isinstance(parent, exp.Is) and isinstance(parent.expression, exp.Null)
        # A comparison with anything else would let a value be guessed, one count at a time.
        matched = isinstance(parent, exp.EQ) and all(
            any(side is other for other in private) for side in (parent.this, parent.expression)
        )
        if not (counted or tested or matched):
            raise Refused(
                f"{column.name} is personal data. It may only be counted, tested for NULL, "
                "or matched with another such column."
            )


def _parse(text: str, allowed: str, limit: int = MAX_LENGTH) -> exp.Expr:
    if len(text) > limit:
        raise Refused(f"The SQL is longer than {limit:,} characters.")
    if re.search("[\0\ud800-\udfff]", text):
        raise Refused("The SQL holds a character that is not text.")
    try:
        trees = [tree for tree in sqlglot.parse(text, DIALECT) if tree]
    except (SqlglotError, RecursionError):
        raise Refused("The SQL does not parse.") from None
    if len(trees) != 1:
        raise Refused("Give exactly one piece of SQL.")
    known = set(allowed.split())
    for node in trees[0].walk():
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Dot):
            raise Refused("Name a source as source_name.table, and not by its dbt id.")
        if (kind := type(node).__name__) not in known:
            raise Refused(
                f"{node.name[:40] if isinstance(node, exp.Anonymous) else kind} is not allowed here."
            )
        # These are written back without quotes.
        bare = isinstance(node, exp.Var | exp.JSONPathKey) and not _WORD.fullmatch(str(node.this))
        if (
            bare
            or "--" in (node.name if isinstance(node, exp.Var) else "")
            or (node.args.get("kind") and kind == "DataType")
        ):
            raise Refused("A unit, type or JSON key must be a plain word.")
    replacements = [
        each.args.get("replacement") for each in trees[0].find_all(exp.Replace, exp.RegexpReplace)
    ]
    if len(replacements) > MAX_REPLACEMENTS or not all(
        isinstance(each, exp.Literal) and len(each.name) <= MAX_REPLACEMENT_LENGTH for each in replacements
    ):
        raise Refused(
            f"Replace at most {MAX_REPLACEMENTS} times, "
            f"each with a constant of up to {MAX_REPLACEMENT_LENGTH} characters."
        )
    return trees[0]


def _written(tree: exp.Expr, allowed: str) -> str:
    """The tree as SQL, which must itself read back as nothing but what is allowed."""
    try:
        sql = tree.sql(DIALECT, comments=False)
    except (SqlglotError, RecursionError):
        raise Refused("The SQL is nested too deeply.") from None
    _parse(sql, allowed, 10 * MAX_LENGTH)
    return sql
