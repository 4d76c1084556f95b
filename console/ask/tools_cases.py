"""The read-only tools on cases. A cause is quoted as the case has it, and never inferred."""

from rootcase.cases.models.case import OPEN, Case
from rootcase.cases.store import Store
from rootcase.cases.wording import label, origin
from rootcase.console.ask.index import Index
from rootcase.console.ask.language import Language
from rootcase.console.ask.models import Query
from rootcase.console.ask.subject import touched
from rootcase.console.ask.tools import MAX_LINES, Result, bullets
from rootcase.console.ask.wording import subject_of

MAX_HISTORY = 2000


class CaseTools:
    def __init__(self, index: Index, language: Language, store: Store, open_cases: list[Case]) -> None:
        self._index, self._language, self._say = index, language, language.say
        self._store, self._open = store, open_cases

    def why(self, query: Query) -> Result:
        if query.case:
            return self._listing("cases", [self._store.get(query.case)], query)
        cases, assets = self._on(self._open, query), self._index.some(query.assets)
        last = self._last_run(query) if query.failed or query.check else []
        if last and not query.check:  # What only reaches it is the cause of another check's failure.
            cases = [
                case
                for case in cases
                if any(set(assets) & set(self._index.some(c.assets)) for c in case.checks)
            ]
        if not cases and (last or query.check):
            name = subject_of(query, self._language, self._index)
            return Result([*last, self._say("no_check", name=name)], assets)
        result = self._listing("why" if assets or query.check else "open", cases, query)
        result.assets = list(dict.fromkeys(result.assets + assets))
        result.lines[:0] = last
        return result

    def _last_run(self, query: Query) -> list[str]:
        index = self._index
        nodes = {index.graph.node_id(asset.urn): asset.title for asset in index.some(query.assets)}
        nodes |= {test.id: name for name, test in index.checks.items() if name == query.check}
        ran = ((name, index.results[node]) for node, name in nodes.items() if node in index.results)
        return [self._say(f"run_{result.status}", name=name) for name, result in ran]

    def cases(self, query: Query) -> Result:
        waiting = set(query.statuses) <= set(OPEN)
        cases = self._open if waiting else self._store.list(query.statuses, limit=MAX_HISTORY)
        found = self._on([case for case in cases if case.status in query.statuses], query)
        result = self._listing("cases", found, query)
        result.assets = list(dict.fromkeys(self._index.some(query.assets) + result.assets))
        if not waiting and len(cases) == MAX_HISTORY:
            result.lines.append(self._say("latest", n=MAX_HISTORY))
        return result

    def promoted(self, query: Query) -> Result:
        assets = self._index.some(query.assets)
        found = [
            each
            for each in self._store.promotions()
            if not assets or self._index.get(each.invariant.asset) in assets
        ]
        if not found:
            return Result([self._say("no_promoted")])
        lines = [f"{label(each.invariant.asset)}: {each.invariant.statement}" for each in found]
        return Result(
            [self._say("promoted", n=len(found)), *bullets(self._language, lines)],
            self._index.some(each.invariant.asset for each in found),
            list(dict.fromkeys(each.case_id for each in found)),
        )

    def _on(self, cases: list[Case], query: Query) -> list[Case]:
        if query.check:
            return [case for case in cases if any(check.name == query.check for check in case.checks)]
        if not query.assets:
            return cases
        wanted = set(self._index.some(query.assets))
        above = self._index.some(self._index.graph.walk([asset.urn for asset in wanted], "upstream"))

        def reaches(case: Case) -> bool:
            # A case's own blast radius follows columns, so lineage stands in only until it has one.
            near = wanted if case.context and case.context.blast_radius else wanted.union(above)
            return not near.isdisjoint(touched(self._index, case))

        return list(filter(reaches, cases))

    def _listing(self, phrase: str, cases: list[Case], query: Query) -> Result:
        name = subject_of(query, self._language, self._index)
        if not cases:
            return Result([self._say(f"no_{phrase}", name=name)])
        shown = cases[:MAX_LINES]
        lines = bullets(self._language, [self._line(case, query.check) for case in cases])
        return Result(
            [self._say(phrase, n=len(cases), name=name), *lines],
            self._index.some(asset for case in shown for asset in case.places),
            [case.id for case in shown],
        )

    def _line(self, case: Case, check: str | None) -> str:
        """A case's checks may have different causes."""
        others = {each.id for each in case.checks if check and each.name != check}
        causes = [
            self._say(cause.grade, origin=origin(cause), summary=cause.summary)
            for cause in case.causes
            if (ends := {*cause.path[-1:], *(each.check for each in cause.replays)}) - others or not ends
        ]
        checks = check or self._language.join([each.name for each in case.checks], 3)
        found = " ".join(causes) or self._say("unexplained", checks=checks)
        return f"{case.id} ({case.opened_at:%Y-%m-%d}, {self._say(case.status)}): {found}"
