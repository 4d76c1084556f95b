"""Has the warehouse say whether values are emails, phone or card numbers, so that none is fetched."""

from sqlglot import exp

from rootcase.cases.scrub import AMOUNT, CARD, EMAIL_DOMAIN, PHONE
from rootcase.warehouse.tree import Expr, tree

_CONTACT = rf"[\pL\w]{EMAIL_DOMAIN}|(?:^|[^\w.-])(?:{PHONE})(?:$|[^\w.-]|\.(?:$|\D))"


def looks_personal(text: Expr, *, digits_only: bool = False) -> Expr:
    """An aggregate over a text expression. One id in ten passes Luhn's test, so most values must."""
    digit = tree("TRY_CAST(substr(reverse(regexp_replace({}, {}, '', 'g')), i, 1) AS INT)", text, r"\D")
    term = tree("CASE WHEN i % 2 = 1 THEN {0} ELSE {0} * 2 % 10 + {0} // 5 END", digit)
    terms = exp.Lambda(this=term, expressions=[exp.to_identifier("i")], colon=True)
    shaped = tree("regexp_full_match({}, {})", text, CARD)
    cards = tree(
        "avg(CASE WHEN {} THEN CAST(list_sum(list_transform(range(1, 17), {})) % 10 = 0 AS INT) END) > 0.5",
        shaped,
        terms,
    )
    if digits_only:
        return tree("{} AND avg(CAST({} AS INT)) > 0.5", cards, shaped)
    contact = tree("regexp_matches(regexp_replace({}, {}, ''), {})", text, f"^{AMOUNT}$", _CONTACT)
    return tree("bool_or({}) OR {}", contact, cards)
