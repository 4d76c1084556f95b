"""Settles which assets are meant: by name, else by the last answer, what is on screen or the open cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from rootcase.cases.models.case import Case
from rootcase.console.ask.index import Asset, Index
from rootcase.console.ask.models import Query, Question, Tool
from rootcase.console.ask.names import Names
from rootcase.console.ask.nouns import assets_of, of_kind
from rootcase.console.ask.reading import KINDS, Token, Unclear
from rootcase.console.ask.words import key

SHOWING = ("dashboard", "chart", "job")


@dataclass(frozen=True)
class Scene:
    index: Index
    names: Names
    question: Question
    case: Case | None
    open_cases: list[Case]

    def named(self, tool: Tool, name: Token) -> Query:
        meaning = name.meaning
        if meaning.checks and not meaning.assets:
            if tool not in ("why", "history", "open"):
                raise Unclear("not_understood")
            return Query(tool=tool, check=meaning.checks[0])
        written = name.noun == "column" or ("_" in name.text and not meaning.assets)
        by_word = not (
            meaning.assets or meaning.loosely or name.noun or (meaning.partly and tool in ("owner", "why"))
        )
        if not name.column and meaning.columns and (written or by_word):
            holders = dict(meaning.columns)
            spoken = self.index.some(self.question.context.query.assets) if self.question.context else []
            held = [each for each in spoken if each in holders] or list(holders)
            return _about(tool, held, holders[held[0]])
        if assets := assets_of(name):
            return _about(tool, assets, name.column)
        raise Unclear("not_asset", name.text)

    def implied(self, tool: Tool, pronoun: Token, *, stale: bool = False) -> Query:
        """A subject that is left out is `it`."""
        question = self.question
        if question.context and not (pronoun.symbol == "this" and question.asset):
            return self._spoken_of(tool, pronoun)
        if question.asset and of_kind(shown := self._shown(question.asset), _kind(pronoun)):
            column = question.column.lower() if question.column and not _kind(pronoun) else None
            if pronoun.noun == "column" and not column:
                raise Unclear("which_column", candidates=list(shown[0].columns))
            if column and shown[0].columns and column not in shown[0].columns:
                raise Unclear("unknown", column, self.names.candidates(column, list(shown[0].columns)))
            return _about(tool, shown, column)
        cases = [self.case] if self.case else self.open_cases
        if pronoun.noun in SHOWING:
            return _about(tool, self._showing(pronoun.noun, cases, stale))
        if tool == "why":
            return Query(tool=tool, case=self.case and self.case.id)
        wants_column = pronoun.noun == "column"
        origins = {
            (asset, cause.column if wants_column else None)
            for each in cases
            for cause in each.causes
            if (asset := self.index.get(cause.asset)) and (cause.column or not wants_column)
        }
        if len(origins) != 1 or not (self.case or pronoun.text):
            titles = sorted(".".join(filter(None, (asset.name, column))) for asset, column in origins)
            raise Unclear("which_column" if wants_column else "which_asset", candidates=titles)
        asset, column = origins.pop()
        return _about(tool, [asset], column and column.lower())

    def _spoken_of(self, tool: Tool, pronoun: Token) -> Query:
        """`it` is what was asked about, and `them` what was answered. `that` is the answer, if it can be."""
        assert self.question.context
        last, kind = self.question.context.query, _kind(pronoun)
        asked = of_kind(self.index.some(last.assets), kind)
        listed = of_kind([a for a in self.index.some(self.question.context.listed) if a not in asked], kind)
        if tool == "why" and not last.assets and (cases := self.question.context.cases):
            return Query(tool=tool, case=cases[0]) if len(cases) == 1 else _about(tool, listed)
        if pronoun.noun == "column" and not last.column:
            raise Unclear("which_column")
        if not asked and len(listed) > 1 and pronoun.symbol == "it" and pronoun.text:
            raise Unclear("which_asset", candidates=[asset.title for asset in listed])
        if pronoun.symbol == "that" and kind and asked and len(listed) == 1:
            raise Unclear("which_asset", candidates=[asset.title for asset in (*asked, *listed)])
        whole = tool == "owner" and not pronoun.noun
        answer = pronoun.symbol == "them" or (pronoun.symbol == "that" and (len(listed) == 1 or whole))
        if listed and (
            not asked or (answer and pronoun.noun != "column") or (pronoun.text and tool == last.tool)
        ):
            return _about(tool, listed)
        if not asked:
            raise Unclear("which_asset")
        return _about(
            tool,
            asked,
            last.column if not kind and tool in ("impact", "upstream", "depends", "describe") else None,
        )

    def _showing(self, kind: str, cases: list[Case], stale: bool) -> list[Asset]:
        every = of_kind(list(self.index.assets.values()), kind)
        if stale:  # A dashboard with duplicates under it is wrong, but it is not the stale one.
            cases = list(filter(_stalled, cases)) or cases
        reached = {asset for each in cases for asset in touched(self.index, each)}
        found = [asset for asset in every if asset in reached] or every
        # Every dbt exposure is a dashboard to the catalog.
        called = [asset for asset in found if kind in key(asset.name)]
        if len(found := called if len(called) == 1 else found) != 1:
            raise Unclear("which_asset", candidates=[asset.title for asset in found])
        return found

    def _shown(self, name: str) -> list[Asset]:
        assets = self.index.assets.values()
        called = (a for a in assets if key(name) in (key(a.name), key(a.name.split(".")[-1])))
        if shown := self.index.some([name]) or list(called):
            return shown
        raise Unclear("unknown", name, self.names.candidates(name))


def _kind(pronoun: Token) -> str | None:
    return pronoun.noun if pronoun.noun in KINDS else None


def _about(tool: Tool, assets: Sequence[Asset], column: str | None = None) -> Query:
    return Query(tool=tool, assets=[asset.urn for asset in assets], column=column)


def _stalled(case: Case) -> bool:
    """Whether data stopped arriving."""
    return any(check.kind in ("freshness", "run", "model") for check in case.checks) or any(
        cause.kind in ("stale_table", "failed_job", "missing_rows") for cause in case.causes
    )


def touched(index: Index, case: Case) -> list[Asset]:
    """Its origins, the assets that it checks, and its blast radius."""
    names = [name for cause in case.causes for name in (cause.asset, *cause.path)]
    names += [name for check in case.checks for name in check.assets]
    names += [asset.urn for asset in case.context.blast_radius] if case.context else []
    return index.some(names)
