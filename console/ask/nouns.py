"""Joins the tokens that name one thing: `the email column of customers`, `that dashboard`."""

from collections.abc import Sequence
from dataclasses import replace

from rootcase.console.ask.index import Asset
from rootcase.console.ask.language import Language
from rootcase.console.ask.names import Meaning, Names
from rootcase.console.ask.reading import KINDS, LINKS, WH, Token


def of_kind(assets: Sequence[Asset], kind: str | None) -> list[Asset]:
    """`model` is a dbt model as often as a trained one."""
    return [a for a in assets if kind in (None, a.kind) or (kind == "model" and a.kind == "table")]


def assets_of(token: Token) -> list[Asset]:
    kind = token.noun if token.noun in KINDS else None
    meaning = token.meaning
    return next(
        filter(None, (of_kind(each, kind) for each in (meaning.assets, meaning.loosely, meaning.partly))), []
    )


def grouped(tokens: Sequence[Token], language: Language, names: Names) -> list[Token]:
    found = _partial_names(tokens, names)
    for join in (_with_noun, _with_table, _with_place, _with_noun):
        at, links = 0, (*LINKS, "comma") if join is _with_place else LINKS
        while at < len(found):
            asked = at > 0 and found[at - 1].symbol in WH
            for size in (2, 3):
                span = found[at : at + size]
                linked = len(span) == size and all(each.symbol in links for each in span[1:-1])
                if linked and (joined := join(span, language, asked)):
                    found[at : at + size] = [joined]
                    break
            else:
                at += 1
    return found


def _partial_names(tokens: Sequence[Token], names: Names) -> list[Token]:
    """Some words of a name stand for it."""
    found: list[Token] = []
    for token in tokens:
        last = found[-1] if found else None
        if last and {last.symbol, token.symbol} <= {"name", "unknown"} and not _with_table([last, token]):
            text = f"{last.text} {token.text}"
            if about := names.about(text):
                found[-1] = Token("name", text, Meaning(partly=about))
                continue
        if token.symbol in ("name", "unknown") and (about := names.about(token.text)):
            token = Token("name", token.text, replace(token.meaning, partly=about))
        found.append(token)
    return found


def _with_noun(span: Sequence[Token], language: Language, asked: bool) -> Token | None:
    first, last = span[0], span[-1]
    points = first.symbol in ("this", "that", "them") and len(span) == 2 and not first.noun
    if points and last.symbol in (*KINDS, "column"):
        several = first.symbol == "them" or language.noun_plural.search(last.text)
        return replace(first, symbol="them" if several else first.symbol, noun=last.symbol)
    noun, name = (first, last) if last.symbol == "name" else (last, first)
    if name.symbol != "name" or (name is first and len(span) > 2):
        return None
    meaning = name.meaning
    if noun.symbol == "label" or (noun.symbol == "schema" and meaning.schemas):
        return replace(name, noun="label") if not name.noun and (meaning.labels or meaning.schemas) else None
    if noun.symbol == "team":
        return replace(name, meaning=Meaning(owners=meaning.owners)) if meaning.owners else None
    if (asked and noun is first) or language.noun_plural.search(noun.text):
        return None
    if noun.symbol == "check" and meaning.checks:
        return name
    if noun.symbol == "column" and (
        name.column or (meaning.columns and not name.noun and not (len(span) > 2 and meaning.assets))
    ):
        return replace(name, noun="column")
    grouping = noun.symbol in ("table", "model") and not meaning.assets and (meaning.labels or meaning.owners)
    if (
        noun.symbol in KINDS
        and not name.noun
        and not grouping
        and assets_of(named := replace(name, noun=noun.symbol))
    ):
        return named
    return None


def _with_table(span: Sequence[Token], *_: object) -> Token | None:
    if span[0].symbol != "name" or span[-1].symbol != "name":
        return None
    for column, table in ((span[0], span[-1]), (span[-1], span[0])):
        holders = dict(column.meaning.columns)
        if column.noun not in KINDS and (held := [each for each in assets_of(table) if each in holders]):
            return Token("name", f"{table.text}.{column.text}", Meaning(held), "column", holders[held[0]])
    return None


def _with_place(span: Sequence[Token], *_: object) -> Token | None:
    """A platform or a schema chooses among namesakes."""
    for name, place in ((span[0], span[-1]), (span[-1], span[0])):
        places = {*place.meaning.platforms, *place.meaning.schemas}
        if there := [each for each in assets_of(name) if places & {*each.platforms, *each.schemas}]:
            return replace(name, meaning=Meaning(there))
    return None
