"""Ways to read a value that is written for another type or by other conventions."""

from rootcase.proof.tables.fields import family_of
from rootcase.warehouse.sql.tree import Expr, cast, tree

_TIMES = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DATES = {
    "month first": ("%m/%d/%Y", "%m-%d-%Y", "%b %d, %Y", "%B %d, %Y"),
    "day first": ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%d-%b-%Y", "%Y%m%d"),
}


def conversions(text: Expr, target: str) -> dict[str, Expr]:
    """Each reads a text as the target type and gives null where it cannot, by its name in words."""
    family, found = family_of(target), {}
    if family == "number":
        bare = tree("regexp_replace({}, {}, '', 'g')", text, r"^\pL+-|[^0-9.,-]")
        found[" without its symbols"] = tree(
            "CASE WHEN regexp_matches({0}, {1}) THEN replace(replace({0}, '.', ''), ',', '.') ELSE "
            "replace({0}, ',', '') END",
            bare,
            ",([0-9]{1,2}|[0-9]{4,})$",
        )
    elif family == "time":
        for name, dates in _DATES.items():
            found[f", {name}"] = tree(
                "try_strptime(trim({}), [{}])", text, [d + t for d in dates for t in _TIMES]
            )
        micros = tree(
            "{0} * CASE WHEN {0} < 1e11 THEN 1e6 WHEN {0} < 1e14 THEN 1e3 ELSE 1 END",
            cast(text, "DOUBLE", safe=True),
        )
        found[" from an epoch"] = tree("TRY(make_timestamp(TRY_CAST({} AS BIGINT)))", micros)
    elif family == "flag":
        found[" from its words"] = tree("lower(trim({})) IN ('y', 'yes', 'on')", text)
    direct = cast(text, target, safe=True)
    return {"": direct} | {
        w: tree("coalesce({}, {})", direct, cast(v, target, safe=True)) for w, v in found.items()
    }
