"""What the assets of a listing must be, and must not."""

from collections.abc import Sequence

from rootcase.console.ask.models import Condition, Query, Tool
from rootcase.console.ask.reading import NEGATIONS, Token

_TOOLS: dict[str, Tool] = {"pii": "pii", "owner": "owned_by", "label": "labelled"}


def condition_of(name: Token) -> Condition | None:
    """None for the name of an asset or a column."""
    meaning = name.meaning
    is_asset = meaning.assets or ("_" in name.text and meaning.columns)
    if name.noun != "label" and (name.noun or is_asset):
        return None
    if meaning.owners and name.noun is None:
        return Condition(on="owner", names=list(dict.fromkeys(meaning.owners)))
    if meaning.labels:
        return Condition(on="label", names=list(meaning.labels))
    if meaning.schemas:
        return Condition(on="schema", names=list(meaning.schemas))
    return Condition(on="platform", names=list(meaning.platforms)) if meaning.platforms else None


def is_place(condition: Condition) -> bool:
    return condition.on in ("label", "schema", "platform")


def conditions(tokens: Sequence[Token]) -> list[Condition]:
    """A negation is about the next condition, or else the last. Empty if that leaves any doubt."""
    said = {token.symbol for token in tokens}
    named = {token: condition_of(token) for token in tokens if token.symbol == "name"}
    plain = {"pii": Condition(on="pii")}
    if not any(each and each.on == "owner" for each in named.values()):
        plain["owner"] = Condition(on="owned")
    found: list[Condition] = []
    pending: list[str] = []
    for token in tokens:
        condition = named.get(token) or plain.get(token.symbol)
        if token.symbol == "less" and found:  # As in `PII-free`.
            found[-1].negated = True
        elif token.symbol in (*NEGATIONS, "less") or (pending and token.symbol == "has"):
            pending.append(token.symbol)
        elif condition:
            if sum(each not in ("none", "has") for each in pending) > 1 or (
                "has" in pending and is_place(condition) and "pii" in said
            ):
                return []
            last = found[-1] if found else None
            both = condition.on == "label" and "or" not in said and last and not last.negated
            if last and last.on == condition.on and not both and (last.negated or not pending):
                last.names = last.names + condition.names
            else:
                found.append(condition.model_copy(update={"negated": bool(pending)}))
            pending = []
    if pending and found:
        last = max(reversed(found), key=lambda each: not is_place(each))
        if last.negated and pending != ["none"]:
            return []
        last.negated = True
    if "or" in said and len(found) > 1:
        return []
    return sorted(found, key=lambda each: (is_place(each), each.on != "pii"))


def listed(wanted: list[Condition], kind: str | None = None, among: Sequence[str] = ()) -> Query:
    first = wanted[0]
    tool = "unowned" if first.on == "owned" and first.negated else _TOOLS.get(first.on, "search")
    return Query(tool=tool, conditions=wanted, kind=kind, assets=list(among))


def amended(last: Query, new: list[Condition], kind: str | None, *, negated: bool) -> Query:
    """The last listing, with another place or owner, or with its main condition reversed."""
    first, *others = last.conditions
    first = first.model_copy(update={"negated": first.negated != negated})
    if new and first.names and is_place(new[0]) == is_place(first):
        first, new = new[0].model_copy(update={"negated": first.negated}), new[1:]
    others = [each for each in others if not any(is_place(each) == is_place(other) for other in new)]
    return listed([first, *others, *new], kind or last.kind, [] if new else last.assets)
