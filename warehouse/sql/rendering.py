"""Renders one of the engine's SELECTs for a warehouse. The user's own SQL within it stays as written."""

import re
from collections.abc import Callable

from sqlglot import exp
from sqlglot.errors import SqlglotError

from rootcase.warehouse.drivers.adapter import Adapter, Type
from rootcase.warehouse.drivers.protocol import Declined, Failed
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.spelling import KIND, Speller, family_in, refusal
from rootcase.warehouse.sql.tree import Expr, column, join_lookups, lookups_in, named, stacked, tree

Columns = dict[str, Type]
Describe = Callable[[str], Columns | None]
"""Given a relation, or a SELECT in brackets, in the warehouse's own SQL."""

_EXAMPLES = {"number": "DOUBLE", "time": "TIMESTAMP"}
_READ = "read"


def rendered(query: Expr | str, adapter: Adapter, describe: Describe) -> str:
    """Raises `Declined` unless it is exactly one SELECT."""
    try:
        root = _unfolded(query, adapter.dialect)
        _require_select(root, adapter.dialect)
        return _Renderer(adapter, describe).sql(root)
    except (SqlglotError, RecursionError):  # sqlglot's message quotes the SQL.
        raise refusal("the statement could not be written") from None


def _unfolded(query: Expr | str, dialect: str) -> Expr:
    """A copy, in which stored SQL is a tree too."""
    root = exp.Paren(this=exp.Var(this=query) if isinstance(query, str) else query.copy())
    for text in list(root.find_all(exp.Var)):
        if isinstance(text.parent, exp.Subquery | exp.CTE | exp.Paren) and not verbatim.is_marked(text.name):
            text.replace(verbatim.parsed(text.name, dialect))
    found: Expr = root.this
    while isinstance(found, exp.Subquery) and not found.alias:
        found = found.this
    if isinstance(found, exp.Var):
        found = tree("SELECT * FROM {} AS own", exp.Subquery(this=exp.Var(this=f"{found.name}\n")))
    return found.pop()


def _require_select(root: Expr, dialect: str) -> None:
    texts = [each.name.strip() for each in root.find_all(exp.Var) if verbatim.is_marked(each.name)]
    selects = (text if text.startswith(verbatim.QUERY) else f"SELECT {text}" for text in texts)
    if (
        not isinstance(root, exp.Query)
        or root.find(exp.DML, exp.DDL, exp.Into, exp.Command)
        or any(verbatim.select_problem(each, dialect, strict=False) for each in selects)
    ):
        raise Declined("Exactly one SELECT is allowed.")


def _sources(select: Expr) -> list[Expr]:
    first = select.args.get("from_")
    return [first.this, *(join.this for join in select.args.get("joins") or ())] if first else []


def _filled(template: str, value: Expr) -> Expr:
    """A call in the warehouse's own SQL, around one of the engine's expressions."""
    before, after = template.split("{0}")
    return exp.Anonymous(this=_READ, expressions=[exp.Var(this=before), value, exp.Var(this=after)])


class _Renderer(Speller):
    def __init__(self, adapter: Adapter, describe: Describe) -> None:
        super().__init__(adapter)
        self._describe = describe
        self._known: dict[int, tuple[Expr, Columns | None]] = {}
        self._special[_READ] = self._around_own

    def sql(self, node: Expr) -> str:
        root = exp.Paren(this=node)
        for described in list(root.find_all(exp.Describe)):
            described.replace(self._listed(described))
        selects = list(root.find_all(exp.Select))[::-1]
        for select in selects:
            self._name_sources(select)
            join_lookups(select)
        for each in list(root.find_all(exp.Column)):
            self._resolve(each)
        for select in selects:
            self._spell_out(select)
        for union in root.find_all(exp.Union):
            self._match_types(union)
        for select in selects:
            self._filter_late(select)
        for name in root.find_all(exp.Identifier):
            if name.arg_key != "table" and not isinstance(name.parent, exp.Table) and not _is_alias(name):
                name.set("quoted", True)
        # sqlglot takes every subquery for a tree, so the user's own are put in last.
        own = [each for each in root.find_all(exp.Var) if each.name.lstrip().startswith(verbatim.QUERY)]
        for index, text in enumerate(own):
            text.replace(exp.Select(expressions=[exp.Var(this=f"\0{index}\0")]))
        return re.sub(r"SELECT \0(\d+)\0", lambda found: own[int(found[1])].name, super().sql(root.this))

    def _around_own(self, call: Expr) -> Expr:
        before, value, after = call.expressions
        return exp.Var(this=before.name + self._written(value) + after.name)

    def _listed(self, described: exp.Describe) -> Expr:
        select = "SELECT {} AS column_name, {} AS column_type"
        found = self._needed(described.this.args["from_"].this)
        return stacked([tree(select, name, kind.name) for name, kind in found.items()])

    def _name_sources(self, select: exp.Select) -> None:
        if select.args.get("where") and not select.args.get("from_"):
            select.from_(exp.select("1 AS one").subquery("one"), copy=False)
        for index, source in enumerate(_sources(select)):
            if not source.alias:
                own = source.this.copy() if isinstance(source.this, exp.Identifier) else None
                source.set("alias", exp.TableAlias(this=own or exp.to_identifier(f"rows_{index}")))
        if select.is_star and lookups_in(select) and len(sources := _sources(select)) == 1:
            for star in [each for each in select.expressions if isinstance(each, exp.Star)]:
                star.replace(exp.Column(this=star.copy(), table=sources[0].args["alias"].this.copy()))

    def _columns(self, source: Expr) -> Columns | None:
        """Of a relation or a query. None where only the warehouse could say."""
        if id(source) not in self._known:
            self._known[id(source)] = source, None  # A CTE may read a table of its own name.
            self._known[id(source)] = source, self._find_columns(source)
        return self._known[id(source)][1]

    def _find_columns(self, source: Expr) -> Columns | None:
        if source.alias_column_names or isinstance(source, exp.Var | exp.Values):
            return None
        if isinstance(source, exp.Table):
            name = ".".join(part.sql(self.adapter.dialect) for part in source.parts) or source.name
            defined = (cte for query in _around(source) for cte in query.ctes if cte.alias == source.name)
            return (
                self._columns(cte.this)
                if not source.db and (cte := next(defined, None))
                else self._describe(name)
            )
        if not isinstance(source, exp.Select):
            return self._columns(source.this) if isinstance(source.this, Expr) else None
        found: Columns = {}
        for cell in source.expressions:
            if cell.is_star and not isinstance(cell, exp.Subquery):
                for _, columns in self._starred(cell, source, self._columns):
                    if columns is None:
                        return None
                    found |= columns
            elif isinstance(inner := cell.unalias(), exp.Column) and (held := self._lookup(inner)):
                found[cell.alias_or_name] = held[1] if _passes_on(inner) else Type(held[1].name)
            else:
                kind = family_in(self._typed(inner))
                found[cell.alias_or_name] = Type(_EXAMPLES.get(kind, kind))
        return found

    def _typed(self, value: Expr) -> Expr:
        for each in value.find_all(exp.Column):
            if KIND not in each.meta and (held := self._lookup(each)):
                each.meta[KIND] = held[1].name
        return value

    def _starred(
        self, cell: Expr, select: Expr, columns_of: Callable[[Expr], Columns | None]
    ) -> list[tuple[Expr, Columns | None]]:
        star = cell if isinstance(cell, exp.Star) else cell.this
        left_out = {each.name.lower() for each in star.args.get("except_") or ()}
        found = [
            (each, columns_of(each)) for each in _sources(select) if cell.text("table") in ("", each.alias)
        ]
        return [(each, c and {k: v for k, v in c.items() if k.lower() not in left_out}) for each, c in found]

    def _needed(self, source: Expr) -> Columns:
        """Asks the warehouse where it must."""
        if (found := self._columns(source)) is None:
            select = tree("SELECT * FROM {} AS t", source.copy())
            for query in (each for each in _around(source) if each.ctes):
                select = tree("SELECT * FROM {} AS t", select)
                select.set("with_", query.args["with_"].copy())
            found = self._describe(f"({_Renderer(self.adapter, self._describe).sql(select)})")
        if found is None:
            raise Failed("Catalog Error: a relation could not be read.")
        return found

    def _lookup(self, node: exp.Column) -> tuple[str, Type] | None:
        """The engine ignores the case of a name, even in quotes."""
        for select in _around(node):
            for source in (each for each in _sources(select) if node.table in ("", each.alias)):
                columns = self._columns(source) or {}
                alike = (name for name in columns if name.lower() == node.name.lower())
                if name := node.name if node.name in columns else next(alike, None):
                    return name, columns[name]
                if node.table:
                    return None
        return None

    def _resolve(self, node: exp.Column) -> None:
        select = node.parent_select
        whole = (each for each in _sources(select) if each.alias == node.name) if select else iter(())
        if _is_hashed(node) and not node.table and (source := next(whole, None)):
            cells = {column(name, source.alias): kind for name, kind in self._needed(source).items()}
            node.replace([_filled(kind.read, cell) if kind.read else cell for cell, kind in cells.items()])
        elif not node.is_star and (found := self._lookup(node)):
            node.this.set("this", found[0])
            node.meta[KIND] = found[1].name
            keyed = self.adapter.spellings.get("float_key({0})")  # Some cannot partition by a float.
            if keyed and node.arg_key == "partition_by" and found[1].name == "DOUBLE":
                node.replace(_filled(keyed, node.copy()))
            elif found[1].read and not _passes_on(node):
                read = _filled(found[1].read, node.copy())
                node.replace(
                    named(read, node.name)
                    if node.arg_key == "expressions" and node.parent is select
                    else read
                )

    def _spell_out(self, select: exp.Select) -> None:
        """Few warehouses have `* REPLACE`, and some cannot compare whole rows or name a result themselves."""
        for index, cell in enumerate(list(select.expressions)):
            star = cell if isinstance(cell, exp.Star) else cell.this if isinstance(cell, exp.Column) else None
            if isinstance(star, exp.Star) and any(star.args.values()):
                cell.replace(self._without_star(cell, star, select))
            elif not star and not isinstance(cell, exp.Alias):
                cell.replace(holder := named(0, f"_{index}"))
                holder.set("this", cell)
        if select.args.get("distinct") and select.is_star and (columns := self._columns(select)):
            cells = [_filled(kind.read or "{0}", column(name, None)) for name, kind in columns.items()]
            if any(kind.read for kind in columns.values()):
                first = tree(
                    "row_number() OVER (PARTITION BY hash({0}) ORDER BY hash({0})) = 1", cells
                ).copy()
                select.set("distinct", None)
                select.set("qualify", exp.Qualify(this=first))

    def _without_star(self, cell: Expr, star: exp.Star, select: exp.Select) -> list[Expr]:
        replaced = {each.alias.lower(): each.this for each in star.args.get("replace") or ()}
        cells = []
        for source, columns in self._starred(cell, select, self._needed):
            for name, kind in (columns or {}).items():
                value = replaced.pop(name.lower(), None)
                written = _filled(kind.write, value) if value and kind.read else value
                cells.append(named(written, name) if written else column(name, source.alias))
        # Naming a column that is not there gets the warehouse's own error for it.
        return [*cells, *(column(name, None) for name in replaced)]

    def _match_types(self, union: exp.Union) -> None:
        """Rows that are added to a table hold text where it has an enum, say."""
        added = union.expression
        kinds = list((self._columns(union.this) or {}).values())
        if isinstance(added, exp.Select) and not added.is_star and len(kinds) == len(added.expressions):
            for cell, kind in zip(added.expressions, kinds, strict=True):
                if kind.read and isinstance(cell, exp.Alias) and not isinstance(cell.this, exp.Column):
                    cell.set("this", _filled(kind.write, cell.this))

    def _filter_late(self, select: exp.Select) -> None:
        if self.adapter.qualify or not (kept := select.args.get("qualify")):
            return
        names = list(self._needed(select)) if select.is_star else select.named_selects
        outer = tree("SELECT {} FROM ranked WHERE is_kept", [column(name, None) for name in names])
        for part in ("with_", "distinct", "order", "limit", "qualify"):
            outer.set(part, select.args.get(part) if part != "qualify" else None)
            select.set(part, None)
        select.replace(outer)
        select.append("expressions", named(kept.this, "is_kept"))
        outer.args["from_"].set("this", select.subquery("ranked", copy=False))


def _around(node: Expr) -> list[exp.Query]:
    """The queries that it is in, the innermost first."""
    found: list[exp.Query] = []
    while node.parent:
        node = node.parent
        if isinstance(node, exp.Select | exp.SetOperation):
            found.append(node)
    return found


def _passes_on(node: exp.Column) -> bool:
    """Whether it is only selected, and so keeps its own type."""
    cell = node.parent if isinstance(node.parent, exp.Alias) else node
    select = cell.parent
    return isinstance(select, exp.Select) and not (select.args.get("group") or select.args.get("distinct"))


def _is_hashed(node: exp.Column) -> bool:
    return isinstance(node.parent, exp.Anonymous) and node.parent.name.lower() == "hash"


def _is_alias(name: exp.Identifier) -> bool:
    """Of a relation. The user's SQL may name it, without quotes."""
    return isinstance(name.parent, exp.TableAlias) and name.arg_key == "this"
