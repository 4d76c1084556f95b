"""Holds a proposal against the other side of a comparison, where the fault may be instead.

Bending either side to fit the other clears such a check, and a sound value can leave its usual range.
So the blamed values are proven wrong only if they jumped, and nothing else moved with them.
"""

from dataclasses import replace

from rootcase.cases.finding import Check
from rootcase.proof.fields import Field
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.proposed_checks import compared
from rootcase.proof.proposed_rows import MIN_FLAGGED, MOST, Suspect, grows
from rootcase.proof.table import Table

NEAR = 0.5
"""As a share of the usual range's width. Growth can take a sound value this far past it."""
BY_CHANCE = 4
"""Of n new values, about 2n/m leave the range of m old ones. This allows twice that."""


def doubt(inquiry: Inquiry, check: Check, suspect: Suspect) -> str:
    """Why the blamed values may be the sound side. Empty if history tells the sides apart."""
    others = sorted(compared(inquiry, check).columns - {suspect.ref}, key=lambda ref: (ref.asset, ref.column))
    if not others:
        return ""
    reason = _near(suspect) or _borne_out(suspect)
    if not reason and _strays(suspect):
        reason = "Rows that it does not flag have unusual values too"
    for ref in others:
        table = inquiry.tables.get(ref.asset)
        field = table.column(ref.column) if table else None
        if not reason and table and field and _is_rival(inquiry, suspect, table, field):
            reason = _moved(Suspect(table, field, replace(suspect.holds, sql="TRUE"), None))
    return reason and f"{reason}, so the fault may be on the other side of the comparison."


def _is_rival(inquiry: Inquiry, suspect: Suspect, table: Table, field: Field) -> bool:
    """A key that only pairs the rows is no side of the comparison."""
    if suspect.field in inquiry.quantities(suspect.table):
        return field in inquiry.quantities(table)
    return field.family == suspect.field.family


def _near(suspect: Suspect) -> str:
    if suspect.field.family != "number":
        return ""
    value = f"CAST({suspect.field.sql} AS DOUBLE)"
    low, high = (f"(SELECT {end}({value}) FROM {suspect.sound})" for end in ("min", "max"))
    past = f"greatest({low} - {value}, {value} - {high})"
    near = f"{past} > 0 AND {past} <= {NEAR} * ({high} - {low})"
    found = suspect.share(near, "flagged values just past the usual range")
    return "Growth could have taken the flagged values this far" if found else ""


def _borne_out(suspect: Suspect) -> str:
    """A new product or a bulk order makes an unusual amount a true one."""
    table = suspect.table
    fields = [f for f in table.fields if f.column != suspect.field.column and f.family in ("number", "text")]
    if not fields:
        return ""
    odd = ", ".join(f"avg((({suspect.ordinary(f, f.sql)}) IS FALSE)::INT)" for f in fields)
    sql = f"SELECT {odd} FROM {table.source} AS t WHERE {suspect.flagged}"
    shares = table.ask(sql, "what else is unusual in the flagged rows").one
    for field, share in zip(fields, shares, strict=True):
        if share >= MOST and not grows(suspect, field):
            return f"The flagged rows have an unusual {field.label} as well"
    return ""


def _moved(rival: Suspect) -> str:
    name, now, then = rival.table.name(rival.field), rival.table.stats, rival.table.before(rival.field)
    if rival.axis:
        return f"{name} has new values too" if _strays(rival) else ""
    # Rows that cannot be dated are known only as a whole.
    same = then and all(
        getattr(then, each) == getattr(now(rival.field), each) for each in ("low", "high", "distinct")
    )
    return "" if same else f"Nothing shows that {name} stayed as it was"


def _strays(side: Suspect) -> bool:
    """Whether more of the rows that are not flagged are unlike the older ones than chance would have it."""
    odd, old, rows = side.table.ask(
        f"SELECT count(*) FILTER (NOT ({side.ordinary(side.field, side.field.sql)})), "
        f"count(*) FILTER ({side.older}), count(*) FROM {side.table.source} AS t WHERE NOT {side.flagged}",
        f"unusual values of {side.table.name(side.field)}",
    ).one
    return not old or bool(odd >= MIN_FLAGGED + BY_CHANCE * (rows - old) // old)
