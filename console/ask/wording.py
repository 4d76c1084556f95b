"""Says how a question was read, and which questions come nearest to one that could not be."""

from collections.abc import Sequence

from rootcase.console.ask.clause import LINEAGE, TROUBLE
from rootcase.console.ask.index import Index
from rootcase.console.ask.language import Language
from rootcase.console.ask.models import Query
from rootcase.console.ask.nouns import assets_of
from rootcase.console.ask.reading import Token

MAX_EXAMPLES = 5
_NEAR = {
    "pii": {"pii"},
    "why": {*TROUBLE},
    "owner": {"owner"},
    "impact": {*LINEAGE, "change", "lineage", "from", "into"},
    "upstream": {*LINEAGE, "lineage", "from", "into"},
    "verdicts": {"waiting", "verdict", "acknowledged"},
    "open": {"case", "open", "resolved", "closed", "dismissed"},
    "history": {"past", "case"},
    "columns": {"column", "schema"},
    "describe": {"describe", "label"},
    "promoted": {"promoted", "check"},
}


def subject_of(query: Query, language: Language, index: Index) -> str:
    name = query.check or query.case or language.join([each.title for each in index.some(query.assets)], 4)
    return language.say("column_of", column=query.column, name=name) if query.column else name


def as_read(query: Query, language: Language, index: Index) -> str:
    say, name = language.say, subject_of(query, language, index)
    other = ""
    if query.ends:
        other, name = (language.join([each.title for each in index.some(end)], 4) for end in query.ends)
    notes = [say(f"kind_{query.kind}")] if query.kind else []
    if query.conditions or query.statuses or query.tool == "search" or not name:
        notes = notes or [
            say(
                "kind_case"
                if query.statuses or query.tool == "why"
                else f"kind_{'assertion' if query.tool == 'promoted' else 'asset'}"
            )
        ]
        notes += [
            say(f"{'not' if each.negated else 'is'}_{each.on}", names=language.join(each.names))
            for each in query.conditions
        ]
        notes += [" / ".join(map(say, query.statuses))] if query.statuses else []
        notes += (
            [say("with_words", name=query.words) if query.words else say("about", name=name)] if name else []
        )
        return language.join(notes) + say("stop")
    notes += [say("direct")] if query.direct else []
    asked = language.questions["failed" if query.failed else query.tool].format(name=name, other=other)
    return f"{asked} ({language.join(notes)})" if notes else asked


def nearest(tokens: Sequence[Token], language: Language, index: Index) -> list[str]:
    said = {token.symbol for token in tokens}
    tables = [asset for asset in index.assets.values() if asset.kind == "table"]
    usual = max(tables, key=lambda asset: (bool(asset.owners), len(asset.columns)), default=None)
    asset = next((asset for token in tokens for asset in assets_of(token)), usual)
    forms = (
        language.questions[tool] for tool in sorted(_NEAR, key=lambda tool: said.isdisjoint(_NEAR[tool]))
    )
    return [each.format(name=asset and asset.name) for each in forms if asset or "{" not in each][
        :MAX_EXAMPLES
    ]
