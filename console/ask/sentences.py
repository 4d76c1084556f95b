"""Reads a whole question, which may have two halves."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from rootcase.console.ask.clause import Clause
from rootcase.console.ask.direction import OTHER
from rootcase.console.ask.language import Language
from rootcase.console.ask.models import Context, Query
from rootcase.console.ask.reading import KINDS, LINKS, PRONOUNS, WH, Token, Unclear
from rootcase.console.ask.subject import Scene

MAX_CUTS = 8
_JOINTS = ("and", "stop", "comma")
_SMALL = {*_JOINTS, *PRONOUNS, *LINKS, "has", "s", "yet", "things", "object"}


def understand(tokens: Sequence[Token], language: Language, scene: Scene) -> list[Query]:
    """`Which hold PII and have no owner?` is one question, and a second question word starts another."""
    tokens = _without_denied_kind(tokens)
    cuts = [at for at, token in enumerate(tokens) if token.symbol in _JOINTS][:MAX_CUTS]
    sure = [at for at in cuts if _asks(tokens[:at]) and _asks(tokens[at:])]
    for found in _corrected(tokens, cuts, language, scene):
        return found
    for found in _halves(tokens, sure, language, scene):
        return found
    try:
        if any(tokens[at].symbol == "and" for at in sure):
            raise Unclear("not_understood")
        return Clause(tokens, language, scene).queries()
    except Unclear:
        for found in _halves(tokens, [at for at in cuts if tokens[at].symbol == "and"], language, scene):
            return found
        raise


def _without_denied_kind(tokens: Sequence[Token]) -> Sequence[Token]:
    """`Not the tables, only the dashboards` says no more than its second half."""
    head, rest = {token.symbol for token in tokens[:3]}, tokens[3:]
    asked = {token.symbol for token in rest}.intersection(KINDS)
    return rest if {"not", "comma"} < head and head & {*KINDS} and asked and not asked & head else tokens


def _asks(tokens: Sequence[Token]) -> bool:
    return any(token.symbol in (*WH, "why") for token in tokens)


def _corrected(
    tokens: Sequence[Token], cuts: Sequence[int], language: Language, scene: Scene
) -> Iterator[list[Query]]:
    """`Not its sources, but what it feeds` denies one direction and asks for the other."""
    denials = [at for at, token in enumerate(tokens) if token.symbol == "not"]
    if len(denials) == 1:
        denial, rest = denials[0], [token for token in tokens if token.symbol != "not"]
        for cut in (at for at in cuts if not _asks(tokens[:denial] if denial < at else tokens[at:denial])):
            for first, second, *more in (
                f for f in _halves(rest, [cut - (denial < cut)], language, scene) if len(f) > 1
            ):
                if not more and OTHER.get(first.tool) == second.tool and first.assets == second.assets:
                    yield [second if denial < cut else first]


def _halves(
    tokens: Sequence[Token], cuts: Sequence[int], language: Language, scene: Scene
) -> Iterator[list[Query]]:
    for at in cuts:
        first, second = list(tokens[:at]), list(tokens[at:])
        if any({each.symbol for each in half} <= {*_SMALL, "name"} for half in (first, second)):
            continue
        names = [each for each in second if each.symbol == "name"]
        with suppress(Unclear):
            try:
                before = Clause(first, language, scene).queries()
            except Unclear:
                if len(names) != 1 or any(each.symbol == "name" for each in first):
                    raise
                before = Clause([*first, *names], language, scene).queries()  # `Who owns and who uses X?`
            # The first half's answer is not known yet, so the second cannot be about it.
            if any(each.symbol == "them" for each in second) and len(before) == 1:
                continue
            last = before[-1].model_copy(update={"assets": [urn for each in before for urn in each.assets]})
            question = scene.question.model_copy(update={"context": Context(query=last), "asset": None})
            after = Clause(second, language, replace(scene, question=question)).queries()
            # In `Does X feed Y and use Z?` the second half has the subject of the first.
            if not last.ends or _asks(second) or after[0].ends:
                yield [*before, *after]
