"""Playbooks: the business invariants that a project declares in `playbooks/*.yml`."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import duckdb
from pydantic import ValidationError
from sqlglot import TokenType, tokenize
from sqlglot.errors import TokenError

from rootcase.cases.models.finding import Invariant
from rootcase.config.files import CURLY_QUOTES, in_any_case, read_strict_yaml
from rootcase.errors import UserError
from rootcase.proof.invariants import rules
from rootcase.proof.invariants.playbook_format import (
    MAX_SQL_LENGTH,
    Entry,
    Location,
    Playbook,
    explain,
    suggest,
)
from rootcase.warehouse.adapters.duckdb import select_problem
from rootcase.warehouse.dbt.nodes import Node, Project, Relation
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.text import DIALECT

MAX_FILES = 200
MAX_FILE_BYTES = 256 * 1024

_CALL = re.compile(r"""(ref|source)\(\s*(?:['"]([^'"]+)['"]\s*,\s*)?['"]([^'"]+)['"]\s*\)""")
_TAG = re.compile(r"\{\{\s*" + _CALL.pattern + r"\s*\}\}")

_NOT_NUMBERS = ("DATE", "TIME", "BOOLEAN", "UUID", "INTERVAL")

ColumnsOf = Callable[[Relation], dict[str, str] | None]


class _FieldError(Exception):
    """A mistake in one field of an invariant. The caller knows the file and the line."""

    def __init__(self, location: Location, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.location = location
        self.problem = problem
        self.fix = fix


def load_playbooks(project: Project, columns_of: ColumnsOf = lambda _: None) -> list[Invariant]:
    """Given the warehouse's `columns_of`, this also checks the columns that the rules name."""
    folder = in_any_case(project.root, "playbooks")
    files = sorted(
        path
        for path in folder.glob("*")
        if path.suffix.lower() in (".yml", ".yaml") and not path.name.startswith(".")
    )
    if len(files) > MAX_FILES:
        raise UserError(f"{folder} has more than {MAX_FILES} playbooks.", "Merge some of them.")
    return [invariant for path in files for invariant in _load(path, project, columns_of)]


def declared_select(project: Project, name: str, text: str) -> tuple[Invariant, list[str]]:
    """A `sql` rule that is given outside a playbook, and the assets that it reads."""
    try:
        if len(text) > MAX_SQL_LENGTH:
            raise _FieldError((), f"is longer than {MAX_SQL_LENGTH:,} characters", "Move some into a model.")
        sql = _expand(text, project, "sql")
        _require_select(sql, project, "sql", "Give one SELECT of the rows that break the rule.")
        sql = verbatim.query(sql, project.dialect)
        nodes = [_find_asset(project, tag[0], ()) for tag in _TAG.finditer(text)]
        if not nodes:
            raise _FieldError((), "reads no asset", "Name its tables with {{ ref() }} or {{ source() }}.")
    except _FieldError as error:
        raise UserError(f"The SQL of {name}: {error.problem}.", error.fix) from None
    return rules.custom(nodes[0], name, sql, "declared"), list(dict.fromkeys(node.id for node in nodes))


def _load(path: Path, project: Project, columns_of: ColumnsOf) -> list[Invariant]:
    document = read_strict_yaml(path, limit_bytes=MAX_FILE_BYTES)

    def refuse(location: Location, problem: str, fix: str) -> UserError:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)[1:]
        where = f"{path}, line {document.line(location)}" + (f", `{field}`" if field else "")
        return UserError(f"{where}: {problem}.", fix)

    if document.data is None:
        return []
    try:
        playbook = Playbook.model_validate(document.data)
    except ValidationError as error:
        # A misspelt field is also a missing one, and the misspelling is what to point at.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise refuse(*explain(first)) from None
    invariants = []
    for index, entry in enumerate(playbook.invariants):
        typed = document.as_typed(("invariants", index, "accepted_values", "values"))
        try:
            invariant = _to_invariant(entry, project, playbook.name, columns_of, typed)
        except _FieldError as error:
            raise refuse(("invariants", index, *error.location), error.problem, error.fix) from None
        invariants.append(invariant.model_copy(update={"meaning": entry.meaning.strip()}))
    return invariants


def _to_invariant(
    entry: Entry, project: Project, playbook: str, columns_of: ColumnsOf, typed: list[str]
) -> Invariant:
    """`typed` is the accepted values as the file spells them."""

    def check(asset: Node, names: Sequence[str], *location: str) -> str:
        """Refuse a misspelt column. Returns the first one's type, if it is known."""
        physical = (columns_of(asset.relation) if asset.relation else None) or {}
        types = {name.lower(): kind for name, kind in physical.items()}
        for name in names:
            if types and name.lower() not in types and not _was_expected(project, asset, name):
                fix = suggest(name, list(physical)) or f"Its columns are: {', '.join(physical)}."
                raise _FieldError(location, f"{asset.label} has no column `{name}`", fix)
        return types.get(names[0].lower(), "")

    node = _find_asset(project, entry.asset, ("asset",))
    if entry.unique:
        check(node, entry.unique, "unique")
        return rules.unique(node, entry.unique, "declared")
    if entry.not_null:
        check(node, [entry.not_null], "not_null")
        return rules.not_null(node, entry.not_null, "declared")
    if accepted := entry.accepted_values:
        values = accepted.values
        kind = check(node, [accepted.column], "accepted_values", "column")
        if kind == "VARCHAR" or any(isinstance(value, str) for value in values):
            values = [*typed]
        if curly := [each for each in typed if each and {each[0], each[-1]} <= set(CURLY_QUOTES)]:
            fix = "Use straight quotes, or `expression` if the data has curly ones."
            raise _FieldError(("accepted_values", "values"), f"{curly[0]} is between curly quotes", fix)
        return rules.accepted_values(node, accepted.column, values, "declared")
    if between := entry.between:
        kind = check(node, [between.column], "between", "column")
        # Text is let through: a number that has started to arrive as text may be the incident.
        if kind.startswith(_NOT_NUMBERS):
            problem = f"`{between.column}` is {kind}, and `between` compares numbers"
            raise _FieldError(("between", "column"), problem, "Use `expression`.")
        return rules.between(node, between.column, between.min, between.max, "declared")
    if edge := entry.references:
        other = _find_asset(project, edge.to, ("references", "to"))
        check(node, edge.column, "references", "column")
        check(other, edge.field, "references", "field")
        return rules.references(node, edge.column, other, edge.field, "declared")
    if entry.expression:
        condition = _expand(entry.expression, project, "expression")
        sql = f"SELECT * FROM {rules.relation_sql(node)} WHERE NOT (\n{condition}\n)"
        _require_select(sql, project, "expression", "Give a condition that holds for each row.")
        sql = sql.replace(f"(\n{condition}\n)", f"(\n{verbatim.value(condition, project.dialect)}\n)")
        statement = f"{node.label}: {' '.join(entry.expression.split())}"
        return rules.custom(node, statement, sql, "declared")
    sql = _expand(entry.sql or "", project, "sql")
    _require_select(sql, project, "sql", "Give one SELECT of the rows that break the rule.")
    sql = verbatim.query(sql, project.dialect)
    return rules.custom(node, entry.meaning.strip() or f"{node.label} follows {playbook}", sql, "declared")


def _was_expected(project: Project, asset: Node, column: str) -> bool:
    """Whether the project itself counts on this column. If so, its absence is a fault, not a typo."""
    word = re.compile(rf"(?<!\w){re.escape(column)}(?!\w)", re.IGNORECASE)
    readers = (project.nodes[child] for child in project.children[asset.id])
    return column.lower() in asset.columns or any(
        word.search(each.sql or each.source_code) for each in readers
    )


def _names(node: Node) -> set[str]:
    """What a playbook may call this asset."""
    names = {node.id, node.label, f"{node.package}.{node.label}"}
    if "version" in node.config and str(node.config["version"]) == str(node.config.get("latest_version")):
        names.add(node.id.split(".")[2])
    return {name.lower() for name in names}


def _find_asset(project: Project, name: str, location: Location) -> Node:
    if call := _TAG.fullmatch(name.strip()) or _CALL.fullmatch(name.strip()):
        name = f"{call[2]}.{call[3]}" if call[2] else call[3]
    assets = [node for node in project.nodes.values() if node.kind not in ("test", "exposure")]
    if call:
        assets = [node for node in assets if (node.kind == "source") == (call[1] == "source")]
    wanted = name.strip().lower()
    found = [node for node in assets if wanted in _names(node)]
    # A source may be named after its project, and a package may repeat one of the project's names.
    found = [node for node in found if node.label.lower() == wanted] or found
    found = [node for node in found if node.package == project.name] or found
    if not found:
        fix = suggest(name, [node.label for node in assets])
        fix = fix or "Name a model, seed or snapshot, or a source as source_name.table."
        raise _FieldError(location, f"the project has no asset `{name}`", fix)
    if len(found) > 1:
        ids = ", ".join(node.id for node in found)
        raise _FieldError(location, f"`{name}` names several assets", f"Use one of: {ids}.")
    if found[0].relation is None:
        fix = "Name an asset before or after it that has a table or view."
        raise _FieldError(location, f"`{name}` is ephemeral, so it is not in the warehouse", fix)
    return found[0]


def _expand(text: str, project: Project, field: str) -> str:
    """The SQL with its relations filled in, and nothing at its end that would break a subquery."""
    sql = _TAG.sub(lambda tag: rules.relation_sql(_find_asset(project, tag[0], (field,))), text)
    try:
        tokens = tokenize(sql, project.dialect)
    except TokenError:
        raise _FieldError((field,), "a quote or comment is not closed", "Close it.") from None
    code = "".join(token.text for token in tokens if token.token_type != TokenType.STRING)
    if "{{" in code or "{%" in code:
        fix = "Only {{ ref('model') }} and {{ source('source', 'table') }} are filled in."
        raise _FieldError((field,), "has Jinja that playbooks do not run", fix)
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    depth = 0
    for token in tokens:
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if depth < 0:
            raise _FieldError((field,), "closes a bracket that it did not open", "Balance its brackets.")
    return sql[: tokens[-1].end + 1].strip() if tokens else ""


def _require_select(sql: str, project: Project, field: str, fix: str) -> None:
    if project.dialect != DIALECT:
        if problem := verbatim.select_problem(sql, project.dialect):
            raise _FieldError((field,), problem, fix)
    elif problem := _duckdb_problem(sql):
        raise _FieldError((field,), problem.rstrip("."), fix)


@lru_cache(maxsize=1024)
def _duckdb_problem(sql: str) -> str | None:
    """Most steps load the playbooks anew, and a parser takes longer to open than to use."""
    with duckdb.connect(config={"enable_external_access": False}) as parser:
        try:
            # DuckDB counts a WITH that deletes as a SELECT, but not as a subquery.
            return select_problem(sql, parser) or select_problem(f"SELECT * FROM (\n{sql}\n)", parser)
        except duckdb.Error as error:
            return str(error).splitlines()[0]
