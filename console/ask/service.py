"""From a question to its answer: read it, pick a tool, settle the subject, run the tool."""

import re
import threading
import time
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote

from rootcase.cases.models.case import OPEN, Case, DbtOptions
from rootcase.cases.scrub import addresses
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import urns
from rootcase.connectors.llm.providers import NoProviderError, configured
from rootcase.console.ask import intent, llm
from rootcase.console.ask.index import Asset, Index
from rootcase.console.ask.language import Language, Languages
from rootcase.console.ask.loading import load_index
from rootcase.console.ask.models import MAX_QUESTION, Answer, Link, Question, Tool
from rootcase.console.ask.names import Names
from rootcase.console.ask.reading import Reading, read
from rootcase.console.ask.subject import Resolver, Unclear
from rootcase.console.ask.tools import CatalogTools, Result
from rootcase.console.ask.tools_cases import CaseTools

FRESH_SECONDS = 30.0
_PAGES = {"dataJob": "tasks", "mlModel": "mlModels", "mlFeature": "features"}


@dataclass(frozen=True)
class Known:
    index: Index
    names: Names
    warnings: list[str]
    read_at: float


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
        known = self._catalog()
        text = question.text.encode(errors="replace").decode()
        open_cases = self._store.list(OPEN)
        case = self._store.get(question.case) if question.case else None
        for word in re.findall(r"[\w-]{6,}", text, re.ASCII):
            if self._store.progress(word):
                case, text = self._store.get(word), text.replace(word, " ")
        said = read(text, question.lang, self._languages, known.index, known.names)
        warnings, chosen_by = list(known.warnings), "rules"
        refusal = "read_only" if intent.is_order(said) else "not_understood"
        tool = None if refusal == "read_only" else intent.choose(said)
        if (
            case
            and case.id in question.text
            and refusal != "read_only"
            and tool in (None, "open", "describe")
        ):
            tool = "why"
        if configured(self._settings.llm) and text.strip():
            owners = addresses(" ".join([*known.index.people, *known.index.people.values()]))
            try:
                pick, chosen_by = llm.pick(text, self._settings.llm, self._store, owners)
            except NoProviderError as error:
                warnings.append(f"The rules stood in for the model. {error}")
            else:
                said = read(
                    pick.subject[:MAX_QUESTION], pick.language, self._languages, known.index, known.names
                )
                said = replace(said, language=self._languages.by_code[pick.language])
                refusal = "read_only" if pick.tool == "change" else "not_understood"
                tool = None if pick.tool == "change" or pick.tool == "none" else pick.tool
        try:
            if tool is None:
                raise Unclear(refusal)
            with self._lock:
                result = self._run(tool, said, known, question, case, open_cases)
        except Unclear as unclear:
            answer = _declined(unclear, said.language, known.index)
        else:
            answer = Answer(
                answer="\n".join(result.lines),
                language=said.language.code,
                understood=True,
                intent=tool,
                assets=[asset.urn for asset in result.assets],
                links=[self._link(asset) for asset in dict.fromkeys(result.assets + result.mentioned)],
                cases=result.cases,
            )
        if not known.index.assets:
            answer.answer += "\n" + said.language.say("empty")
        return answer.model_copy(update={"chosen_by": chosen_by, "warnings": warnings})

    def _run(
        self,
        tool: Tool,
        said: Reading,
        known: Known,
        question: Question,
        case: Case | None,
        cases: list[Case],
    ) -> Result:
        subject = Resolver(known.index, known.names, said).subject(tool, question, case, cases)
        on_cases = CaseTools(known.index, said.language, self._store, cases)
        tools = on_cases if hasattr(on_cases, tool) else CatalogTools(known.index, said.language)
        result: Result = getattr(tools, tool)(subject)
        return result

    def _catalog(self) -> Known:
        with self._lock:
            known = self._known
            if not known or not known.index.assets or time.monotonic() - known.read_at > FRESH_SECONDS:
                index, warnings = load_index(self._settings, self._store, self._options)
                known = self._known = Known(index, Names(index), warnings, time.monotonic())
            return known

    def _link(self, asset: Asset) -> Link:
        kind, base = urns.entity_type(asset.urn), self._settings.catalog.ui_url
        url = f"{base}/{_PAGES.get(kind, kind)}/{quote(asset.urn, safe='')}" if base else None
        return Link(urn=asset.urn, name=asset.title, type=asset.type, url=url)


def _declined(unclear: Unclear, language: Language, index: Index) -> Answer:
    lines = [language.say(unclear.phrase, name=unclear.name)]
    if unclear.candidates:
        lines.append(language.say("candidates", names=language.join(unclear.candidates)))
    tables = [asset for asset in index.assets.values() if asset.kind == "table"]
    table = max(tables, key=lambda asset: (bool(asset.owners), len(asset.columns)), default=None)
    examples = [
        each.format(name=table and table.name) for each in language.examples if table or "{" not in each
    ]
    return Answer(answer="\n".join(lines), language=language.code, understood=False, examples=examples)
