"""Writes the engine's SQL as a person would in a dbt project, and finds where a model reads an asset."""

import re

import sqlglot
from sqlglot import Dialect, exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import SqlglotError

from rootcase.remedies.draft import NoPatch
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.template import NOT_AN_ALIAS, Template
from rootcase.warehouse.sql.text import DIALECT

WIDTH = 100
# DuckDB's words are PostgreSQL's, but for these.
_RESERVED = DuckDB.Generator.RESERVED_KEYWORDS | {"user", "left", "right", "full", "is", "like", "binary"}
STRING = r"'(?:[^']|'')*'"
_COMMENT = r"\{#.*?#\}|--[^\n]*|/\*.*?\*/"
_RAW = r"\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}"
_TOKEN = re.compile(
    rf'(?P<comment>{_COMMENT})|{_RAW}|\{{\{{.*?\}}\}}|\{{%.*?%\}}|{STRING}|"[^"]*"|\w+|\S', re.DOTALL
)
_MARK = rf"({STRING})|{re.escape(verbatim.QUERY)}|{re.escape(verbatim.VALUE)}"
_CALL = re.compile(r"\{\{-?\s*(ref|source)\s*\(([^()]*)\)\s*-?\}\}")


def name(column: str, dialect: str = DIALECT) -> str:
    return exp.to_identifier(column, quoted=not re.fullmatch(r"[a-z_][a-z0-9_]*", column)).sql(dialect)


def for_project(sql: str, session: Session) -> str:
    """The engine's SELECT, readable and in the project's dialect."""
    dialect = session.project.dialect
    if dialect != DIALECT and "(DESCRIBE " in sql:  # It would be written with today's columns.
        raise NoPatch("this warehouse has no SQL for it")
    try:
        return readable(session.warehouse.written(sql), dialect)
    except QueryError:
        raise NoPatch("its SQL could not be written for this warehouse") from None


def readable(sql: str, dialect: str = DIALECT) -> str:
    """A SELECT in lower case, without the quotes, brackets and alias `t` that it does not need."""
    try:
        tree = sqlglot.parse_one(re.sub(_MARK, lambda found: found[1] or "", sql), dialect=dialect)
    except SqlglotError:
        raise NoPatch("its SQL could not be written out") from None
    for bracket in list(tree.find_all(exp.Paren)):
        loose = isinstance(bracket.parent, exp.And | exp.Or | exp.If | exp.Where | exp.Qualify | exp.Paren)
        if loose and isinstance(bracket.this, exp.Predicate | exp.And | exp.Not | exp.Paren):
            bracket.replace(bracket.this)
    tables = list(tree.find_all(exp.Table))
    if len(tables) == 1 and tables[0].alias == "t":
        tables[0].set("alias", None)
        for column in tree.find_all(exp.Column):
            if column.table == "t":
                column.set("table", None)
    folds_up = Dialect.get_or_raise(dialect).normalize_identifier(exp.to_identifier("a")).name == "A"
    for each in tree.find_all(exp.Identifier):
        plain = re.fullmatch(r"[a-z_][a-z0-9_]*", each.name.lower() if folds_up else each.name)
        if dialect == DIALECT:
            each.set("quoted", not plain)
        elif plain and each.name.lower() not in _RESERVED and (each.name.isupper() or not folds_up):
            each.set("quoted", False)
    text = tree.sql(dialect)
    if len(text) > WIDTH:
        text = tree.sql(dialect, pretty=True, pad=4, indent=4, max_text_width=WIDTH)
        text = re.sub(rf"({STRING})|\b(SELECT|WHERE|QUALIFY)\n +", lambda m: m[1] or f"{m[2]} ", text)
    text = re.sub(
        rf'({STRING}|"[^"]*"|`[^`]*`)|\b[A-Z][A-Z_\d]*\b', lambda found: found[1] or found[0].lower(), text
    )
    return re.sub(rf"({STRING})|\bnot ([\w.]+) is null\b", lambda m: m[1] or f"{m[2]} is not null", text)


def found_once(source: str, pattern: str, what: str) -> re.Match[str]:
    """The one place outside comments where the pattern matches whole words."""
    either = rf"(?P<comment>{_COMMENT})|(?<![\w.]){pattern}(?![\w.])"
    places = [each for each in re.finditer(either, source, re.DOTALL | re.IGNORECASE) if not each["comment"]]
    if len(places) != 1:
        raise NoPatch(f"{what} is not written just once in the test")
    return places[0]


def call_of(node: Node) -> str:
    if node.kind == "source":
        return f"{{{{ source({node.label.removesuffix(f'.{node.name}')!r}, {node.name!r}) }}}}"
    version = node.config.get("version")
    return f"{{{{ ref({node.name!r}{f', v={version!r}' if version else ''}) }}}}"


def with_calls(sql: str, project: Project, own: dict[str, str] | None = None) -> str:
    """The SQL as Jinja: assets become calls, and a value that looks like Jinja stays a value."""
    template = Template.of(sql, None, project)
    assets = sorted(template.assets)
    text = template.render({asset: f"\0{index}\0" for index, asset in enumerate(assets)})
    text = re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)
    calls = [(own or {}).get(asset) or call_of(project.nodes[asset]) for asset in assets]

    def call(found: re.Match[str]) -> str:
        # The alias is needed only where a column is qualified by it.
        alias = found[3] and re.search(rf'\b{re.escape(found[3])}["`]?\.', text, re.IGNORECASE)
        return calls[int(found[1])] + (found[2] if alias else "")

    return re.sub(r'\0(\d+)\0( AS ["`]?((?<=["`])[^"`]+|\w+)["`]?)?', call, text)


def read_through(source: str, origin: Node, select: str, comment: str, project: Project) -> str:
    """The model with a subquery in each place where it selects from the origin."""
    tokens = [token for token in _TOKEN.finditer(source) if not token["comment"]]
    words = [token[0].lower() for token in tokens]
    for index in reversed(range(1, len(tokens))):
        token = tokens[index]
        following = next((word for word in words[index + 1 :] if not word.startswith("{%")), "")
        if words[index - 1] not in ("from", "join", ",") or following == "." or not _names(token[0], origin):
            continue
        line = source[source.rfind("\n", 0, token.start()) + 1 : token.start()]
        margin = line[: len(line) - len(line.lstrip())]
        body = f"-- {comment}\n{with_calls(select, project, {origin.id: token[0]})}"
        inner = "".join(f"{margin}    {each}\n" for each in body.split("\n"))
        bare = following in NOT_AN_ALIAS or following == ";" or following.startswith("{{")
        alias = f" as {name(origin.relation.name, project.dialect)}" if bare and origin.relation else ""
        source = f"{source[: token.start()]}(\n{inner}{margin}){alias}{source[token.end() :]}"
    return source


def _names(text: str, origin: Node) -> bool:
    if (call := _CALL.fullmatch(text)) is None:
        return False
    names = re.findall(r"""(?:^|,|name\s*=)\s*['"]([^'"]+)['"]""", call[2])
    if origin.kind == "source":
        return call[1] == "source" and ".".join(names) == origin.label
    return call[1] == "ref" and names[-1:] == [origin.name]
