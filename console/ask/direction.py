"""Which way a question about lineage points. Where the grammar allows both, it has no answer.

The subject of a verb that `gives` is upstream, and that of one that `takes` is downstream. So all turns on
whether the asset is the subject.
"""

from collections.abc import Sequence
from typing import Literal

from rootcase.console.ask.language import Language
from rootcase.console.ask.reading import KINDS, LINKS, PRONOUNS, WH, Token

Way = Literal["upstream", "impact"]
_VERBS = ("gives", "takes", "harms")
_LINKS = (*LINKS, "by")
_NOUNS: dict[str, Way] = {"up": "upstream", "down": "impact"}
OTHER: dict[str, Way] = {"upstream": "impact", "impact": "upstream"}


class Sentence:
    def __init__(self, tokens: Sequence[Token], language: Language) -> None:
        self._tokens, self._language = tokens, language
        self._said = [token.symbol for token in tokens]
        self._verb = next(iter(self._places(*_VERBS)), None)
        # In `X: what feeds it?` the pronoun has the asset's place, and in `does X get its rows` it has none.
        names, pronouns = self._places("name"), self._places(*PRONOUNS)
        later = [at for at in pronouns if names and any(names[0] < wh < at for wh in self._places(*WH))]
        self._asset = next(iter(later or names or pronouns), None)
        self._linked = self._asset is not None and self._at(self._asset - 1) in _LINKS
        self._oblique = [at for at in self._places(*WH) if self._at(at - 1) in _LINKS]

    def _places(self, *symbols: str) -> list[int]:
        return [at for at, symbol in enumerate(self._said) if symbol in symbols]

    def _at(self, place: int) -> str:
        return self._said[place] if 0 <= place < len(self._said) else ""

    def way(self) -> Way | None:
        nouns = {self._by_noun(at) for at in self._places(*_NOUNS)}
        if self._supposes():
            return None if "upstream" in nouns else "impact"
        told = self._by_marker() or self._by_verb()
        if told and "as" in self._said:
            return told
        if self._verb is not None and not told and not nouns:
            return None
        ways = {*nouns, told} - {None}
        return ways.pop() if len(ways) == 1 else None

    def _supposes(self) -> bool:
        """Whether something is imagined to happen to the asset. In `what could break X`, it is not."""
        events = self._places("change", "if")
        if not events or self._verb is None or self._asset is None or self._asset < self._verb:
            return bool(events)
        harmed = self._at(self._verb) != "takes" and self._at(self._verb + 1) != "passive"
        return (
            not harmed
            or any(self._verb < at < self._asset for at in events)
            or self._at(self._asset + 1) == "change"
        )

    def _by_marker(self) -> Way | None:
        marks: dict[str, Way] = {"from": "upstream", "into": "impact"}
        for at in self._places(*marks):
            stranded = self._language.fixed_order and self._at(at + 1) in ("", "stop", "comma")
            if stranded or self._at(at + 1) in WH:
                return marks[self._said[at]]
        if self._asset is not None and (mark := self._at(self._asset - 1)) in marks:
            return OTHER[marks[mark]]
        return None

    def _by_verb(self) -> Way | None:
        if self._verb is None:
            return None
        verb, takes = self._verb, self._said[self._verb] == "takes"
        passive = self._at(verb + 1) == "passive"
        # German's `verwendet` is a participle too, which only `wird` tells.
        if "be" in self._said and not passive and self._tokens[verb].text.endswith("t"):
            takes, passive = not takes, True
        subject = (self._leads if self._language.fixed_order else self._agrees)(verb, passive)
        return None if subject is None else "upstream" if subject == takes else "impact"

    def _leads(self, verb: int, passive: bool) -> bool | None:
        asset, others = self._asset, self._places(*WH, "by")
        if asset is None:  # It was left out, and the question word is the other party.
            return min(others) > verb if others else None
        if asset < verb:
            if self._at(verb - 1) == "by" and self._said[verb] == "gives":
                return None
            return not any(asset < at < verb for at in others)
        if passive and not self._linked:
            return None  # It may be a past tense.
        return any(verb < at < asset for at in self._oblique)

    def _agrees(self, verb: int, passive: bool) -> bool | None:
        if self._oblique or "where" in self._said:
            return True
        if self._linked or self._at(verb - 1) == "object":
            return False
        asked = self._places(*WH)
        if self._asset is not None and self._asset < verb < min(asked, default=len(self._said)):
            return True
        if passive:
            return None
        nearest = next((self._said[at] for at in reversed(asked) if at < verb), "")
        if nearest in ("who", "whom"):
            return nearest == "whom"
        if self._language.verb_plural.search(self._tokens[verb].text):
            several = self._asset is not None and (
                self._at(self._asset) == "them" or self._said.count("name") > 1
            )
            return None if several else False
        others = (self._tokens[at].text for at in self._places(*KINDS, *_NOUNS, "things"))
        if any(self._language.noun_plural.search(each) for each in others):
            return True
        return None

    def _by_noun(self, at: int) -> Way:
        """`the sources of X`, unless X is the source."""
        way, asset = _NOUNS[self._said[at]], self._asset
        if any(
            self._said[place] in WH and "s" in self._said[place:at] and not (asset and place < asset < at)
            for place in range(max(at - 3, 0), at)
        ):
            return OTHER[way]
        if asset is None or self._linked:
            return way
        stranded = asset < at and self._at(at + 1) in _LINKS and self._language.fixed_order
        fronted = (
            any(self._at(wh + 1) not in _NOUNS and self._said[wh] != "where" for wh in self._oblique)
            and self._verb is None
        )
        held = (
            self._at(asset - 1) == "has" and asset < at and (self._language.fixed_order or "as" in self._said)
        )
        return OTHER[way] if self._places(*WH) and (stranded or fronted or held) else way
