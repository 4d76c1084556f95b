"""Has the warehouse say whether values are emails, phone or card numbers, so that none is fetched."""

from rootcase.cases.scrub import AMOUNT, CARD, EMAIL_DOMAIN, PHONE
from rootcase.warehouse.sql import literal

_CONTACT = rf"[\pL\w]{EMAIL_DOMAIN}|(?:^|[^\w.-])(?:{PHONE})(?:$|[^\w.-]|\.(?:$|\D))"


def looks_personal(text: str, *, digits_only: bool = False) -> str:
    """An aggregate over a text expression. One id in ten passes Luhn's test, so most values must."""
    digits = f"reverse(regexp_replace({text}, '\\D', '', 'g'))"
    digit = f"TRY_CAST(substr({digits}, i, 1) AS INT)"
    terms = f"list_transform(range(1, 17), lambda i: if(i % 2 = 1, {digit}, {digit} * 2 % 10 + {digit} // 5))"
    shaped = f"regexp_full_match({text}, {literal(CARD)})"
    cards = f"avg(CASE WHEN {shaped} THEN (list_sum({terms}) % 10 = 0)::INT END) > 0.5"
    if digits_only:
        return f"({cards} AND avg({shaped}::INT) > 0.5)"
    rest = f"regexp_replace({text}, {literal(f'^{AMOUNT}$')}, '')"
    return f"(bool_or(regexp_matches({rest}, {literal(_CONTACT)})) OR {cards})"
