"""A model with an enforced contract is built only if its rows keep its types and constraints."""

from rootcase.cases.wording import count
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.dbt.nodes import Contract
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.tree import Expr, all_of, column, count_if, no_rows, numbered, tree, written_value


def breach(ask: Ask, contract: Contract, rows: Expr, dialect: str) -> str:
    """The first way in which the rows break it, in words that hold no value. Empty if they keep it."""

    def own(sql: str) -> Expr:
        return written_value(verbatim.value(sql, dialect))

    shape = ask(no_rows(rows), "the columns of a model with a contract")
    given = {name.lower(): (name, _base(kind)) for name, kind in zip(shape.columns, shape.types, strict=True)}
    if odd := sorted(given.keys() ^ {name.lower() for name in contract.types}):
        return f"Contract Error: the column {odd[0]} is not in both the model and its contract."
    typed = {name: kind for name, kind in contract.types.items() if kind}
    declared = ask(
        tree("SELECT 1, {}", numbered(own(f"CAST(NULL AS {kind})") for kind in typed.values())),
        "a contract's types",
    )
    for name, kind in zip(typed, map(_base, declared.types[1:]), strict=True):
        if given[name.lower()][1] != kind:
            return f"Contract Error: {name} is {given[name.lower()][1]}, and the contract says {kind}."

    def named(name: str) -> Expr:
        return column(given.get(name.lower(), (name,))[0])

    tests = {f"{name} is null": tree("{} IS NULL", named(name)) for name in contract.not_null}
    tests |= {
        f"the check {number} fails": tree("NOT {}", own(sql)) for number, sql in enumerate(contract.checks, 1)
    }
    for key in contract.unique:
        filled = all_of(tree("{} IS NOT NULL", named(name)) for name in key)
        repeated = tree("count(*) OVER (PARTITION BY {}) > 1", [named(name) for name in key])
        tests[f"{', '.join(key)} repeats"] = all_of([filled, repeated])
    if not tests:
        return ""
    counts = [count_if(column(f"c{index}")) for index in range(len(tests))]
    query = tree("SELECT {} FROM (SELECT {} FROM {} AS t) AS t", counts, numbered(tests.values()), rows)
    broken = zip(tests, ask(query, "a contract's constraints").one, strict=True)
    return next((f"Constraint Error: {what} in {count(n, 'row')}." for what, n in broken if n), "")


def _base(kind: str) -> str:
    """dbt compares types without their sizes."""
    return kind.partition("(")[0]
