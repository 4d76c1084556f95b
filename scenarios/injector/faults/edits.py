"""Edits to models, macros and seeds: those that change a result, and those that do not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rootcase.scenarios.injector.change import Change, Edit, Origin
from rootcase.scenarios.injector.screen import UnfitError
from rootcase.scenarios.injector.site import Site
from rootcase.scenarios.injector.survey import Table
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import literal

Rule = tuple[str, str]
"""A pattern in SQL, and what it becomes."""

_JINJA = "\0"
_CONTEXT = 40
_OPERAND = r"(?<=[\w)\0] )"
_EQUALS = r"\w+\.\w+ = \w+\.\w+"
COMPARISONS: tuple[Rule, ...] = (
    (r" >= ", " > "),
    (r" <= ", " < "),
    (r" < ", " <= "),
    (r" > ", " >= "),
    (r" (<>|!=) ", " = "),
    (r" = (?=')", " <> "),
    (r"\bis not null\b", "is null"),
    (r"\bnot (in|between|exists)\b", r"\1"),
    (r"(?<=where )[\w.]+ (=|<>|!=) '[^']*'", "true"),
)
ARITHMETIC: tuple[Rule, ...] = (
    (_OPERAND + r"\+ ", "- "),
    (_OPERAND + r"- ", "+ "),
    (r"(?<!select )" + _OPERAND + r"\* (?!from)", "/ "),
    (_OPERAND + r"/ ", "* "),
    (r" [-+*] [a-z_][\w.]*(?=[ ,)\n])", ""),
    (r"\bsum\(", "max("),
    (r"\bsum\(", "sum(distinct "),
    (r"(?<=[*/] )0\.0(\d+)", r"0.\1"),
    (r"(?<=[*/] )([1-9]\d*)\b", r"\g<1>0"),
    (r"(?<=, )[1-9]\)", "0)"),
    (r"'(week|day|quarter|year)'", "'month'"),
    (r"'month'", "'year'"),
)
_JOIN_TYPES: tuple[Rule, ...] = (
    (r"\b(left|full)( outer)? join\b", "inner join"),
    (r"\binner join\b", "left join"),
    (r"\bleft( outer)? join\b", "full join"),
)
_JOIN_KEYS: tuple[Rule, ...] = (
    (r"\s+and \w+\.\w+ (=|<|<=|>|>=) \w+\.\w+(?=\s)", ""),
    (rf"(?<=on ){_EQUALS}\s+and ", ""),
)
_DEDUPES: tuple[Rule, ...] = (
    (r"\bselect distinct\b(?! on)", "select"),
    (r"\bqualify\b[^\0]*?= 1\b", ""),
    (r"\bwhere \w+ = 1(?=\s*(\)|$))", ""),
    (r"\brow_number\(\)", "rank()"),
    (r"\bunion\b(?! all)", "union all"),
    (r"\bcount\(distinct ", "count("),
)
_TEXT: tuple[Rule, ...] = (
    (r"\bupper\(", "lower("),
    (r"\blower\(", "upper("),
    (r"\btrim\(", "("),
    (r"\bcoalesce\(", "nullif("),
)
_SYNONYMS: tuple[Rule, ...] = (
    (r"\bcount\(\*\)", "count(1)"),
    (r"\binner join\b", "join"),
    (r"\bleft join\b", "left outer join"),
    (r" <> ", " != "),
    (r"(?<=on )(\w+\.\w+) = (\w+\.\w+)(?=\s*\n)", r"\2 = \1"),
)


@dataclass(frozen=True)
class Source:
    """A file, or the part of one that holds a macro."""

    asset: str
    path: str
    text: str
    nodes: tuple[str, ...]
    """The nodes whose compiled SQL holds this code."""
    block: str = ""

    @property
    def sql(self) -> str:
        """The text, with Jinja, comments and other macros blanked out in place."""
        hidden = r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|--[^\n]*|/\*.*?\*/"
        sql = re.sub(hidden, lambda found: _JINJA * len(found[0]), self.text, flags=re.DOTALL)
        start = max(self.text.find(self.block), 0)
        stop = start + len(self.block or sql)
        return _JINJA * start + sql[start:stop] + _JINJA * (len(sql) - stop)

    def clause(self, words: str) -> re.Match[str] | None:
        """The last place where the outermost query has these keywords."""
        sql = self.sql
        found = re.finditer(rf"\b({words})\b", sql, re.IGNORECASE)
        outer = [m for m in found if sql.count("(", 0, m.start()) == sql.count(")", 0, m.start())]
        return outer[-1] if outer else None

    def replace(self, start: int, stop: int, new: str, story: str) -> Change:
        sql, text = self.sql, self.text
        left = max(sql.rfind(_JINJA, 0, start) + 1, start - _CONTEXT)
        right = min((sql + _JINJA).find(_JINJA, stop), stop + _CONTEXT)
        before, after = text[left:start].lstrip(), text[stop:right].rstrip()
        old = "" if start == len(text) else before + text[start:stop] + after
        compiled = before + new + after if old else new
        edit = Edit(self.path, text[:start] + new + text[stop:], self.nodes, old, compiled)
        return Change(Origin(asset=self.asset), story, edit=edit)


def mutate(site: Site, sources: Sequence[Source], rules: Sequence[Rule]) -> Change:
    source, found, template = site.pick(
        (source, found, template)
        for source, sql in ((source, source.sql) for source in sources)
        for pattern, template in rules
        for found in re.finditer(pattern, sql, re.IGNORECASE)
    )
    new, line = found.expand(template), source.text.count("\n", 0, found.end()) + 1
    story = f"Line {line}: `{' '.join(found[0].split())}` became `{new.strip()}`"
    return source.replace(found.start(), found.end(), new, story)


def _holders(project: Project, node: Node) -> tuple[str, ...]:
    """An ephemeral model's SQL is also in the SQL of what reads it."""
    readers = project.children[node.id] if node.materialized == "ephemeral" else []
    return (node.id, *(each for reader in readers for each in _holders(project, project.nodes[reader])))


def source_of(site: Site, node: Node) -> Source:
    return Source(node.id, node.path, site.text(node.path), _holders(site.project, node))


def _models(site: Site) -> list[Source]:
    return [source_of(site, node) for node in site.own("model")]


def added_filter(site: Site) -> Change:
    node = site.pick(site.own("model"))
    parents = (site.project.nodes[parent] for parent in node.parents)
    source, table = source_of(site, node), site.table(site.pick(p for p in parents if p.relation))
    column = site.pick(
        c for c in table.columns if re.fullmatch(r"[a-z_]\w*", c.name) and (c.is_measure or len(c.values) > 1)
    )
    if column.values:
        test = f"{column.name} <> {literal(site.pick(column.values))}"
    else:
        test = f"{column.name} < {round(float(column.low) * 0.3 + float(column.high) * 0.7)}"
    story = f"Gained a filter on {column.name}"
    if where := source.clause("where"):
        return source.replace(where.start(), where.end(), f"where {test}\n    and", story)
    if later := source.clause("group by") or source.clause("qualify") or source.clause("order by"):
        return source.replace(later.start(), later.end(), f"where {test}\n{later[0]}", story)
    end = len(source.text)
    return source.replace(end, end, ("" if source.text.endswith("\n") else "\n") + f"where {test}\n", story)


def changed_filter(site: Site) -> Change:
    return mutate(site, _models(site), COMPARISONS)


def join_type(site: Site) -> Change:
    return mutate(site, _models(site), _JOIN_TYPES)


def join_key(site: Site) -> Change:
    source = site.pick(source for source in _models(site) if re.search(_EQUALS, source.sql))
    keys = sorted(set(re.findall(r"\b(\w+)\.(\w+(?:_id|key))\b", source.sql)))
    swaps = [
        (rf"(?<=on ){alias}\.{key}(?= =)|(?<== ){alias}\.{key}\b", f"{alias}.{other}")
        for alias, key in keys
        for same, other in keys
        if same == alias and other != key
    ]
    return mutate(site, [source], (*_JOIN_KEYS, *swaps))


def arithmetic(site: Site) -> Change:
    return mutate(site, _models(site), ARITHMETIC)


def dropped_dedupe(site: Site) -> Change:
    return mutate(site, _models(site), _DEDUPES)


def changed_macro(site: Site) -> Change:
    project, users = site.project, dict[str, list[str]]()
    for _, node in sorted(project.nodes.items()):
        called = list(node.macros)
        for macro in called:
            if macro in project.macros and project.macros[macro].package == project.name:
                called.extend(each for each in project.macros[macro].macros if each not in called)
                users.setdefault(macro, []).extend(_holders(project, node))
    chosen = project.macros[site.pick(users)]
    source = Source(
        chosen.id, chosen.path, site.text(chosen.path), tuple(users[chosen.id]), chosen.source_code
    )
    return mutate(site, [source], (*ARITHMETIC, *COMPARISONS, *_TEXT))


def _seed_row(site: Site) -> tuple[Table, str]:
    table = site.pick(table for table in site.tables if table.id.startswith("seed."))
    line = site.random.randrange(table.rows)
    return table, f"rowid = (select rowid from {table.sql} order by rowid limit 1 offset {line})"


def seed_value(site: Site) -> Change:
    table, row = _seed_row(site)
    column = site.pick(c for c in table.columns if c.is_measure or c.family in ("text", "boolean"))
    edits = {"text": ("upper({})", "{} || 's'", "null"), "boolean": ("not {}",)}
    value = site.pick(edits.get(column.family, ("{} * 10", "{} * 100", "-{}", "null"))).format(column.sql)
    statement = f"update {table.sql} set {column.sql} = {value} where {row}"
    return Change(
        Origin(asset=table.id), f"One {column.name} was edited", (statement,), (table.id,), counted=True
    )


def seed_row_removed(site: Site) -> Change:
    table, row = _seed_row(site)
    statement = f"delete from {table.sql} where {row}"
    return Change(Origin(asset=table.id), "A line was removed", (statement,), (table.id,), counted=True)


def seed_row_repeated(site: Site) -> Change:
    table, row = _seed_row(site)
    statement = f"insert into {table.sql} from {table.sql} where {row}"
    return Change(Origin(asset=table.id), "A line was added again", (statement,), (table.id,), counted=True)


def synonym(site: Site) -> Change:
    return mutate(site, _models(site), _SYNONYMS)


def comment(site: Site) -> Change:
    source = site.pick(_models(site))
    if not (select := source.clause("select")):
        raise UnfitError
    remark = f"-- Keep this in step with the documentation.\n{select[0]}"
    return source.replace(select.start(), select.end(), remark, "Gained a comment")


def extra_column(site: Site) -> Change:
    source = source_of(site, site.pick(n for n in site.own("model") if n.materialized != "incremental"))
    if not (found := source.clause("from")):
        raise UnfitError
    name = f"revision_{site.random.randrange(2, 99)}"
    start = len(source.sql[: found.start()].rstrip())
    return source.replace(start, found.end(), f",\n    2 as {name}\n{found[0]}", f"Gained the column {name}")
