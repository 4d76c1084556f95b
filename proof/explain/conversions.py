"""Ways to read a value that is written for another type or by other conventions."""

from rootcase.proof.tables.fields import family_of
from rootcase.warehouse.sql import literals

_TIMES = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DATES = {
    "month first": ("%m/%d/%Y", "%m-%d-%Y", "%b %d, %Y", "%B %d, %Y"),
    "day first": ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%d-%b-%Y", "%Y%m%d"),
}


def conversions(text: str, target: str) -> dict[str, str]:
    """SQL that reads a text as the target type and gives null where it cannot, by its name in words."""
    family, direct = family_of(target), f"TRY_CAST({text} AS {target})"
    found = {"": direct}
    if family == "number":
        bare = f"regexp_replace({text}, '[^0-9.,-]', '', 'g')"
        point = f"TRY_CAST(replace({bare}, ',', '') AS {target})"
        comma = f"TRY_CAST(replace(replace({bare}, '.', ''), ',', '.') AS {target})"
        decimal_comma = f"regexp_matches({bare}, ',([0-9]{{1,2}}|[0-9]{{4,}})$')"
        found[" without its symbols"] = f"CASE WHEN {decimal_comma} THEN {comma} ELSE {point} END"
    elif family == "time":
        for name, dates in _DATES.items():
            layouts = literals(date + time for date in dates for time in _TIMES)
            found[f", {name}"] = f"TRY_CAST(try_strptime(trim({text}), [{layouts}]) AS {target})"
        number = f"TRY_CAST({text} AS DOUBLE)"
        micros = f"{number} * CASE WHEN {number} < 1e11 THEN 1e6 WHEN {number} < 1e14 THEN 1e3 ELSE 1 END"
        found[" from an epoch"] = f"CAST(TRY(make_timestamp(TRY_CAST({micros} AS BIGINT))) AS {target})"
    elif family == "flag":
        found[" from its words"] = (
            f"CASE WHEN {text} IS NOT NULL THEN lower(trim({text})) IN ('y', 'yes', 'on') END"
        )
    return {words: sql if sql == direct else f"coalesce({direct}, {sql})" for words, sql in found.items()}
