"""From a question to its answer: read it, and run a tool for each query that it makes."""

import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from rootcase.cases.models.case import OPEN, DbtOptions
from rootcase.cases.scrub import addresses
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import urns
from rootcase.connectors.llm.providers import NoProviderError, configured
from rootcase.console.ask import llm
from rootcase.console.ask.index import Asset, Index
from rootcase.console.ask.language import Language, Languages
from rootcase.console.ask.loading import load_index
from rootcase.console.ask.models import MAX_QUESTION, MAX_REMEMBERED, Answer, Context, Link, Query, Question
from rootcase.console.ask.names import Names
from rootcase.console.ask.nouns import grouped
from rootcase.console.ask.reading import Token, Unclear, read
from rootcase.console.ask.sentences import understand
from rootcase.console.ask.subject import Scene
from rootcase.console.ask.tools import CatalogTools, Result
from rootcase.console.ask.tools_cases import CaseTools
from rootcase.console.ask.wording import as_read, nearest

FRESH_SECONDS = 30.0
RECENT = 100
"""The latest cases, whose checks are known by name."""
_OF_A_CASE = {"case", "why", "what", "describe", "fails", "trouble", "prep", "stop", "comma", "and", "again"}
_PAGES = {"dataJob": "tasks", "mlModel": "mlModels", "mlFeature": "features"}


@dataclass(frozen=True)
class Known:
    index: Index
    names: Names
    warnings: list[str]
    read_at: float
    checks: set[str]


class Asker:
    """Cases are read for each question, and the catalog at most every `FRESH_SECONDS`."""

    def __init__(self, settings: Settings, store: Store, options: DbtOptions | None = None) -> None:
        self._settings, self._store, self._options = settings, store, options or DbtOptions()
        self._known: Known | None = None
        self._lock = threading.Lock()  # The graph remembers what it reads.

    @cached_property
    def _languages(self) -> Languages:
        return Languages()

    def ask(self, question: Question) -> Answer:
        open_cases = self._store.list(OPEN)
        known = self._catalog({check.name for each in open_cases for check in each.checks})
        text = question.text.encode(errors="replace").decode()
        case = self._store.get(question.case) if question.case else None
        named = [word for word in re.findall(r"[\w-]{6,}", text, re.ASCII) if self._store.progress(word)]
        if len(named) == 1:
            case, text = self._store.get(named[0]), text.replace(named[0], " ")
            question = question.model_copy(update={"context": None, "asset": None})
        scene = Scene(known.index, known.names, question, case, open_cases)
        answer, warnings = self._answer(text, scene, names_case=len(named) == 1), list(known.warnings)
        if not answer.understood and configured(self._settings.llm) and text.strip():
            owners = addresses(" ".join([*known.index.people, *known.index.people.values()]))
            try:
                reworded, model = llm.reword(text, self._settings.llm, self._store, owners)
            except NoProviderError as error:
                warnings.append(f"No model could reword the question. {error}")
            else:
                again = self._answer(reworded.question[:MAX_QUESTION], scene, reworded.language)
                answer = again.model_copy(update={"chosen_by": model}) if again.understood else answer
        if not known.index.assets:
            answer.answer += "\n" + self._languages.by_code[answer.language].say("empty")
        return answer.model_copy(update={"warnings": warnings})

    def _answer(
        self, text: str, scene: Scene, code: str | None = None, *, names_case: bool = False
    ) -> Answer:
        """`code` is the answer's language, if it is not the text's."""
        written, readings = read(text, scene.question.lang, self._languages, scene.index, scene.names)
        language = self._languages.by_code[code] if code else written
        first, *others = (grouped(each, written, scene.names) for each in readings)
        with self._lock:
            if names_case and scene.case and {each.symbol for each in first} <= _OF_A_CASE:
                return self._run([Query(tool="why", case=scene.case.id)], language, scene)
            try:
                return self._run(understand(first, written, scene), language, scene)
            except Unclear as unclear:
                for tokens in others:
                    with suppress(Unclear):
                        return self._run(understand(tokens, written, scene), language, scene)
                return _declined(unclear, first, language, scene.index)

    def _run(self, queries: list[Query], language: Language, scene: Scene) -> Answer:
        catalog = CatalogTools(scene.index, language, self._store)
        on_cases = CaseTools(scene.index, language, self._store, scene.open_cases)
        tools = {
            **dict.fromkeys(("pii", "labelled", "owned_by", "unowned", "search"), catalog.matching),
            **dict.fromkeys(("open", "verdicts", "history"), on_cases.cases),
            "owner": catalog.owner,
            "impact": catalog.impact,
            "upstream": catalog.upstream,
            "depends": catalog.depends,
            "describe": catalog.describe,
            "columns": catalog.columns,
            "why": on_cases.why,
            "promoted": on_cases.promoted,
        }
        queries = [each for at, each in enumerate(queries) if each not in queries[:at]]
        results: list[Result] = [tools[query.tool](query) for query in queries]
        assets = list(dict.fromkeys(asset for result in results for asset in result.assets))
        cases = list(dict.fromkeys(case for result in results for case in result.cases))
        mentioned = [asset for result in results for asset in result.mentioned]
        reading = language.say(
            "read_as", question=" ".join(as_read(each, language, scene.index) for each in queries)
        )
        asked = [urn for each in queries if each.tool == queries[-1].tool for urn in each.assets]
        listed = [asset.urn for asset in assets]
        context = Context(
            query=queries[-1].model_copy(update={"assets": asked}),
            listed=listed[:MAX_REMEMBERED],
            cases=cases,
        )
        context.listed = context.listed if len(listed) <= MAX_REMEMBERED else []
        return Answer(
            answer="\n".join([reading, *(line for result in results for line in result.lines)]),
            reading=reading,
            context=context,
            language=language.code,
            understood=True,
            intent=queries[0].tool,
            assets=listed,
            links=[self._link(asset) for asset in dict.fromkeys(assets + mentioned)],
            cases=cases,
        )

    def _catalog(self, failing: set[str]) -> Known:
        """A check that is new among the open cases means that dbt has run again."""
        with self._lock:
            known = self._known
            old = not known or time.monotonic() - known.read_at > FRESH_SECONDS or not failing <= known.checks
            if not known or old or not known.index.assets:
                index, warnings = load_index(self._settings, self._store, self._options)
                checks = {*failing, *index.checks}
                checks |= {check.name for each in self._store.list(limit=RECENT) for check in each.checks}
                known = self._known = Known(index, Names(index, checks), warnings, time.monotonic(), checks)
            return known

    def _link(self, asset: Asset) -> Link:
        kind, base = urns.entity_type(asset.urn), self._settings.catalog.ui_url
        url = f"{base}/{_PAGES.get(kind, kind)}/{quote(asset.urn, safe='')}" if base else None
        return Link(urn=asset.urn, name=asset.title, type=asset.type, url=url)


def _declined(unclear: Unclear, tokens: list[Token], language: Language, index: Index) -> Answer:
    lines = [language.say(unclear.phrase, name=unclear.name)]
    if unclear.candidates:
        lines.append(language.say("candidates", names=language.join(unclear.candidates)))
    examples = nearest(tokens, language, index)
    return Answer(answer="\n".join(lines), language=language.code, understood=False, examples=examples)
