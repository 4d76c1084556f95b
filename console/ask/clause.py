"""Reads one clause as queries. Each form lists the symbols that it accounts for, and takes no other."""

from collections.abc import Sequence
from itertools import dropwhile, pairwise

from rootcase.cases.models.case import OPEN
from rootcase.console.ask.conditions import amended, condition_of, conditions, is_place, listed
from rootcase.console.ask.direction import OTHER, Sentence
from rootcase.console.ask.language import Language
from rootcase.console.ask.models import Query, Tool
from rootcase.console.ask.nouns import assets_of, of_kind
from rootcase.console.ask.reading import KINDS, LINKS, NEGATIONS, PRONOUNS, WH, Token, Unclear
from rootcase.console.ask.statuses import EVERY, WORDS, of_statuses, statuses
from rootcase.console.ask.subject import SHOWING, Scene

LINEAGE = ("gives", "takes", "harms", "up", "down")
TROUBLE = ("why", "trouble", "fails", "stale", "fine", "fresh")
_JOINTS = ("and", "or", "comma")
_GRAMMAR = (*WH, *PRONOUNS, *_JOINTS, *LINKS, "name", "stop", "has", "by", "s")
_IDLE = ("object", "passive", "be", "but", "things", "yet", "again", "only")


class Clause:
    def __init__(self, tokens: Sequence[Token], language: Language, scene: Scene) -> None:
        self._tokens, self._language, self._scene = list(tokens), language, scene
        self._said = {token.symbol for token in tokens}
        self._names = self._all("name")
        self._last = scene.question.context.query if scene.question.context else None
        self._kinds = self._said.intersection(KINDS)
        self._kind = min(self._kinds) if len(self._kinds) == 1 else None
        self._continues = bool(tokens) and tokens[0].symbol == "and"

    def _all(self, *symbols: str) -> list[Token]:
        return [token for token in self._tokens if token.symbol in symbols]

    def _has(self, *symbols: str) -> bool:
        return not self._said.isdisjoint(symbols)

    def _is(self, needed: Sequence[str], *allowed: str) -> bool:
        return self._has(*needed) and self._said <= {*_GRAMMAR, *_IDLE, *needed, *allowed}

    def _is_plural(self, *symbols: str) -> bool:
        return any(self._language.noun_plural.search(each.text) for each in self._all(*symbols))

    def queries(self) -> list[Query]:
        lineage = (self._depends, self._lineage)
        for form in (self._again, *lineage, self._cases, self._why, self._owner, self._listing, self._about):
            if found := form():
                return found
        for word in self._all("unknown"):
            columns = [column for name in self._names for a in assets_of(name) for column in a.columns]
            if self._stands_for_a_name(word):
                text = word.text.strip(".")
                raise Unclear("unknown", text, self._scene.names.candidates(text, columns))
        if self._has("change") and not self._has(*WH, "if", "harms", "down", "why"):
            raise Unclear("read_only")
        for word in self._all("unknown"):
            raise Unclear("unknown_word", word.text)
        raise Unclear("not_understood")

    def _stands_for_a_name(self, word: Token) -> bool:
        at = self._tokens.index(word)
        beside = self._tokens[max(at - 1, 0) : at + 2]
        nouns = [each for each in beside if each.symbol in KINDS or each.noun in KINDS]
        one = any(not self._language.noun_plural.search(each.text) for each in nouns)
        return word.written or (word.text.isascii() and (one or beside[0].symbol == "owner"))

    def _subjects(self, tool: Tool, names: Sequence[Token] | None = None, **more: object) -> list[Query]:
        """One query for each name. Names that are not side by side relate in a way that no form reads."""
        names = self._names if names is None else names
        if names:
            for start, end in pairwise(map(self._tokens.index, names)):
                joints = {token.symbol for token in self._tokens[start:end]} - {"name", "prep", "from"}
                if not (joints and joints <= {*_JOINTS}):
                    return []
            found = [self._scene.named(tool, name) for name in names]
        else:
            nouns = [each.symbol for each in self._all(*KINDS, "column") if not self._is_plural(each.symbol)]
            noun = nouns[0] if nouns and "kind" not in more and tool != "columns" else None
            pronoun = next(iter(self._all(*PRONOUNS)), Token("it", noun=noun))
            found = [self._scene.implied(tool, pronoun, stale=self._has("stale", "fresh"))]
        return [query.model_copy(update=more) for query in found]

    def _again(self) -> list[Query]:
        """`And payroll?`, `And which do not?` and `The other way round?` ask the last question again."""
        last, marks = self._last, ("again", "reverse", "only", *NEGATIONS)
        if not last or not self._is((*marks, "and", "name"), *KINDS, "if") or len(self._kinds) > 1:
            return []
        if self._has(*WH) and (self._has("from", "into") or not (self._has(*marks) or self._continues)):
            return []
        negated = self._has(*NEGATIONS, "reverse")
        if self._has("where") and not last.conditions:
            return []
        if last.ends:
            if self._names and self._has("and", "again"):  # It could take the place of either end.
                raise Unclear("not_understood")
            turned = self._has("reverse") and self._said <= {"reverse", "and", "again", "stop"}
            return [last.model_copy(update={"ends": last.ends[::-1]})] if turned else []
        if last.conditions:
            new = [found for name in self._names if (found := condition_of(name))]
            if len(new) < len(self._names):
                pii = last.tool == "pii" and not (negated or new)
                return self._subjects("pii", conditions=last.conditions[:1]) if pii else []
            fits = not (new and negated) and (new or negated or self._kind)
            return [amended(last, new, self._kind, negated=negated)] if fits else []
        if last.statuses and negated and not self._names:
            return [of_statuses(set(EVERY) - set(last.statuses), last)]
        if self._has(*NEGATIONS) or (negated and last.tool not in OTHER):
            return []
        tool = OTHER[last.tool] if negated else last.tool
        if self._names and tool != "search" and not self._kind:
            return self._subjects(tool, kind=last.kind, failed=last.failed, statuses=last.statuses)
        if tool in OTHER and not self._names and (negated or self._kind in SHOWING or self._has("only")):
            return [last.model_copy(update={"tool": tool, "kind": self._kind})]
        return []

    def _depends(self) -> list[Query]:
        """`Does X depend on Y?`, of two assets."""
        tokens = [each for each in self._tokens if each.symbol not in ("direct", "yet", "stop")]
        tokens = list(dropwhile(lambda each: each.symbol in ("and", "comma"), tokens))
        places = self._language.relations.ends([(each.symbol, each.text) for each in tokens])
        if not (places and self._names):
            return []
        source, target = (
            self._scene.named("depends", end) if end.symbol == "name" else self._scene.implied("depends", end)
            for end in (tokens[at] for at in places)
        )
        if source.column or target.column or not all(map(_may_be_asset, self._names)):
            raise Unclear("not_understood")
        return [Query(tool="depends", ends=(source.assets, target.assets), direct=self._has("direct"))]

    def _lineage(self) -> list[Query]:
        supposed = self._has("change") and self._has("if", "harms", "down", "takes", "gives")
        needed = [*LINEAGE, *["change"] * supposed, *["without"] * self._has("fails")]
        needed += ["from", "into"] if self._has("where", "lineage", "what") else []
        events = ("trouble", "fails", "stale") if self._has("if", "change", "down") else ()
        allowed = ("if", "fine", "without", "column", "check", "direct", "as", "lineage", "reverse", "team")
        if not self._is(needed, *KINDS, *events, *allowed):
            return []
        if not all(map(_may_be_asset, self._names)):
            return []
        if self._has("column") and any(name.meaning.assets and not name.column for name in self._names):
            return []  # Which of the table's columns?
        tokens = [Token("change") if each.symbol == "without" else each for each in self._tokens]
        if not (way := Sentence(tokens, self._language).way()):
            raise Unclear("which_way")
        kind = self._kind if self._kind in SHOWING else None
        if kind and not (self._names or self._has(*PRONOUNS) or self._last):  # It is the subject.
            return self._subjects(way, direct=self._has("direct"))
        return self._subjects(way, kind=kind, direct=self._has("direct"))

    def _cases(self) -> list[Query]:
        if self._is(["promoted"], "check"):
            return self._subjects("promoted") if self._names else [Query(tool="promoted")]
        if not self._is(
            ("case", "past", *WORDS),
            "trouble",
            "find",
            "as",
            "label",
            *NEGATIONS,
            *["reverse"] * self._has("but"),
        ):
            return []
        if not (wanted := statuses(self._tokens)):
            return []
        spoken_of = (self._last and self._last.assets) or self._scene.question.asset
        about_one = self._names or (spoken_of and self._has("it", "this"))
        if wanted == set(EVERY) and not (self._has("past", *WORDS) or about_one):
            wanted = set(OPEN)
        query = of_statuses(wanted)
        return self._subjects(query.tool, statuses=query.statuses) if about_one else [query]

    def _why(self) -> list[Query]:
        allowed = ("case", "open", "check", "column", "describe", "when", *["harms"] * self._has("why"))
        if not self._is(TROUBLE, *KINDS, *NEGATIONS, *allowed):
            return []
        if self._has(*NEGATIONS) and not self._has("fine", "fresh"):
            return []
        if not self._names:
            healthy = self._has("fine", "fresh") and not self._has(*NEGATIONS, *PRONOUNS, *KINDS)
            if healthy or self._is_plural(*KINDS):
                return []
            if not self._has(*PRONOUNS, *KINDS, "why"):
                return [] if self._has("stale", "fresh", "when") else [of_statuses(set(OPEN))]
        return self._subjects("why", failed=self._has("fails", "harms"))

    def _owner(self) -> list[Query]:
        # In `X has a problem, whom do I ask?` the trouble is the reason for asking.
        reason = () if self._has("and") else ("trouble", "fails", "stale", "case", "if")
        if not self._is(["owner"], *KINDS, "team", "column", *reason):
            return []
        # `Does finance own X?` names an owner, and `Who owns payroll?` an asset, though a team is so named.
        asks = self._has("who", "whom") or (len(self._names) > 1 and self._has(*_JOINTS))
        assets = [name for name in self._names if asks or name.meaning.assets or not name.meaning.owners]
        lists = self._is_plural(*KINDS) or (self._kind and not self._has("who", "whom", *PRONOUNS))
        if not all(map(_may_be_asset, assets)) or (not assets and (self._names or lists)):
            return []
        if (
            not (assets or self._has(*PRONOUNS))
            and self._last
            and self._last.tool in OTHER
            and self._is_plural("owner")
        ):
            raise Unclear("which_asset")  # Those of what was asked about, or of the answer?
        return self._subjects("owner", assets)

    def _listing(self) -> list[Query]:
        allowed = ("label", "schema", "team", "column", "find", "as", "less", *["reverse"] * self._has("but"))
        if not self._is(("pii", "owner", "name"), *KINDS, *NEGATIONS, *allowed) or len(self._kinds) > 1:
            return []
        if self._is_about_the_last_owner():
            assert self._last
            owner = self._last.conditions[0].model_copy(update={"negated": self._has("not")})
            return [listed([owner, *self._last.conditions[1:]], self._kind or self._last.kind)]
        named = [name for name in self._names if not condition_of(name)]
        vague = any(not (name.meaning.assets or name.meaning.loosely or name.noun) for name in named)
        if vague or not (found := conditions(self._tokens)):
            return []
        by_column = any(each.on in ("pii", "label") and not each.negated for each in found)
        owning = any(each.on == "owned" and not each.negated for each in found)
        asks_who = self._has("who", "whom") and (
            owning or (self._has("owner") and (named or self._language.fixed_order))
        )
        if asks_who or (self._has("column") and not by_column):
            return []
        last, first = self._last, found[0]
        repeats = bool(last and last.conditions and last.conditions[0].on == first.on)
        pointed = self._has(*PRONOUNS) and (last or self._scene.question.asset or self._has("this"))
        about_last = last and last.assets and not last.conditions and not self._has(*KINDS, "things", "where")
        if named or (pointed and not repeats) or (about_last and found == [first] and first.on == "pii"):
            if first.on == "pii" and not self._has("them", *KINDS) and len(named) < 2:
                first.negated = False  # Of one table, both ask what it holds.
            return self._subjects(listed(found).tool, named, conditions=found, kind=self._kind)
        if last and repeats and found == [first] and (self._continues or self._has("again", *PRONOUNS)):
            return [listed(found + last.conditions[1:], self._kind or last.kind)]
        return [listed(found, self._kind)]

    def _is_about_the_last_owner(self) -> bool:
        """`Which does it not own?` is, and `Which have no owner?` is not."""
        last, owning = self._last, self._all("owner")
        lacking = self._has("has", "none", "without") or any(
            a.text == b.text for a in owning for b in self._all("not")
        )
        return bool(last and last.tool == "owned_by" and owning) and not (
            lacking or self._has("name", "pii", "who")
        )

    def _about(self) -> list[Query]:
        names = self._names
        if self._is(("column", "schema"), "table", "model"):
            if not any(name.column or name.noun == "column" or not assets_of(name) for name in names):
                return self._subjects("columns")
        elif self._is(["describe"], *KINDS, "column", "label") or (names and self._is(["label"])):
            return self._subjects("describe")
        searched = self._all("name", "unknown")
        words = ("unknown", "label", "column") if searched else ()
        if not self._is(("find", "name", *KINDS), *words) or len(searched) > 1 or len(self._kinds) > 1:
            return []
        if self._has(*PRONOUNS) or (self._has("who") and self._language.fixed_order):
            return []
        exact = names[0].meaning.assets if names else []
        if exact and self._kind in SHOWING and of_kind(exact, "table"):  # `Which dashboards show X?`
            return self._subjects("impact", kind=self._kind)
        if exact and not self._has("find", "where"):
            return [] if self._has(*KINDS, "who", "things", "column") else self._subjects("describe")
        return self._search(searched[0] if searched else None)

    def _search(self, word: Token | None) -> list[Query]:
        if word is None:
            return [Query(tool="search", kind=self._kind)] if self._kind else []
        meaning, column = word.meaning, None
        if meaning.columns and (word.noun == "column" or self._has("column") or not assets_of(word)):
            assets, column = [asset for asset, _ in meaning.columns], meaning.columns[0][1]
        else:
            assets = list(dict.fromkeys([*meaning.assets, *meaning.loosely, *meaning.partly]))
        if not assets and self._has("find"):
            assets = self._scene.names.about(word.text, widely=True)
        found = [asset.urn for asset in of_kind(assets, self._kind)]
        return (
            [Query(tool="search", assets=found, column=column, kind=self._kind, words=word.text)]
            if found
            else []
        )


def _may_be_asset(name: Token) -> bool:
    condition = condition_of(name)
    return bool(assets_of(name) or name.meaning.columns) and not (condition and is_place(condition))
