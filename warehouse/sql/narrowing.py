"""Makes a query of a large table read only the rows that can bear on its answer, which stays the same.

A flag's *bound* is a cheap condition that all of its rows meet, by which a warehouse can skip partitions.
"""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from rootcase.warehouse.sql.tree import TRUE, Expr, all_of, any_of, is_lookup, tree

_BOUND = "bound"
_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In)


def known_within(flag: Expr, bound: Expr) -> Expr:
    """The same flag, all of whose rows were found to meet the bound."""
    marked = exp.Paren(this=flag)
    marked.meta[_BOUND] = bound
    return marked


def is_local(value: Expr) -> bool:
    """Whether it depends on nothing but its own row."""
    return not any(isinstance(each, exp.Window | exp.Query) or _is_text(each) for each in value.walk())


def bound_of(flags: Sequence[Expr]) -> Expr | None:
    """None unless each has one."""
    bounds = [all_of(_bounds(flag)) for flag in flags]
    return None if any(each is TRUE for each in bounds) else any_of(dict.fromkeys(bounds))


def _bounds(flag: Expr) -> Iterator[Expr]:
    if isinstance(flag, exp.Paren):
        yield from [flag.meta[_BOUND]] if _BOUND in flag.meta else ()
        yield from _bounds(flag.this)
    elif isinstance(flag, exp.And):
        yield from (*_bounds(flag.this), *_bounds(flag.expression))
    elif (denied := _denied(flag)) and (affirmed := _denied(denied)):
        yield from _bounds(affirmed)
    elif flag == exp.false() or (isinstance(flag, _COMPARISONS) and is_local(flag)):
        yield flag


def _denied(flag: Expr) -> Expr | None:
    """The condition that `unless` was given."""
    inner = flag.this if isinstance(flag, exp.Not) else None
    return inner.this if isinstance(inner, exp.Coalesce) and inner.expressions == [exp.false()] else None


def _is_text(node: Expr) -> bool:
    """Stored SQL, which may hold anything."""
    return isinstance(node, exp.Var) and isinstance(node.parent, exp.Paren)


def narrowed(source: Expr, cells: Sequence[Expr], bound: Expr) -> tuple[Expr, list[Expr]]:
    """Fewer rows, and cells over them that have their true values in each row that meets the bound."""
    nodes = [each for cell in cells for each in cell.walk(prune=lambda node: isinstance(node, exp.Query))]
    partitions = {
        tuple(each.args.get("partition_by") or ()): 0 for each in nodes if isinstance(each, exp.Window)
    }
    if any(map(_is_text, nodes)) or not all(key and all(map(is_local, key)) for key in partitions):
        return source, list(cells)
    peers = "hash({0}) IN (SELECT hash({0}) FROM {1} AS t WHERE {2})"
    kept = any_of(tree(peers, key, source, bound) for key in partitions) if partitions else bound
    rows = tree("SELECT * FROM {} AS t WHERE {}", source, kept)
    return rows, [looked_up_for(cell, rows) for cell in cells]


def looked_up_for(value: Expr, rows: Expr) -> Expr:
    """Its lookups aggregate only the partners of these rows, and are null in any other."""
    value = value.copy()
    nodes = value.walk(prune=lambda node: isinstance(node, exp.Select))
    for lookup in [each for each in nodes if isinstance(each, exp.Select) and is_lookup(each)]:
        groups, match = lookup.args["from_"].this.this, lookup.args["where"].this
        own = (next(match.flatten()) if isinstance(match, exp.And) else match).expression
        if is_local(own):
            sought = tree("{} IN (SELECT {} FROM {} AS t)", groups.expressions[0].this, own, rows)
            groups.where(sought.copy(), copy=False)
    return value
