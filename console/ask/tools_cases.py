"""The read-only tools on cases. A cause is quoted as the case has it, and never inferred."""

from rootcase.cases.models.case import Case
from rootcase.cases.store import Store
from rootcase.cases.wording import label, origin
from rootcase.console.ask.index import Index
from rootcase.console.ask.language import Language
from rootcase.console.ask.subject import Subject, touched
from rootcase.console.ask.tools import MAX_LINES, Result, bullets

MAX_HISTORY = 2000


class CaseTools:
    def __init__(self, index: Index, language: Language, store: Store, open_cases: list[Case]) -> None:
        self._index, self._language, self._say = index, language, language.say
        self._store, self._open = store, open_cases

    def why(self, subject: Subject) -> Result:
        if not subject.assets:
            return self._listing("open", [subject.case] if subject.case else self._open, subject)
        cases = self._on(self._open, subject)
        reached = {asset for case in cases for asset in touched(self._index, case)}
        affected = [asset for asset in subject.assets if asset in reached] or subject.assets
        result = self._listing("why", cases, Subject(affected))
        result.assets = list(dict.fromkeys(result.assets + affected))
        return result

    def open(self, subject: Subject) -> Result:
        return self._listing("why" if subject.assets else "open", self._on(self._open, subject), subject)

    def verdicts(self, subject: Subject) -> Result:
        waiting = [case for case in self._open if case.status == "awaiting_verdict"]
        return self._listing("verdicts", self._on(waiting, subject), subject)

    def history(self, subject: Subject) -> Result:
        cases = self._store.list(limit=MAX_HISTORY)
        result = self._listing("history" if subject.assets else "cases", self._on(cases, subject), subject)
        result.assets = list(dict.fromkeys(subject.assets + result.assets))
        if len(cases) == MAX_HISTORY:
            result.lines.append(self._say("latest", n=MAX_HISTORY))
        return result

    def promoted(self, subject: Subject) -> Result:
        found = [
            each
            for each in self._store.promotions()
            if not subject.assets or self._index.get(each.invariant.asset) in subject.assets
        ]
        if not found:
            return Result([self._say("no_promoted")])
        lines = [f"{label(each.invariant.asset)}: {each.invariant.statement}" for each in found]
        return Result(
            [self._say("promoted", n=len(found)), *bullets(self._language, lines)],
            self._index.some(each.invariant.asset for each in found),
            list(dict.fromkeys(each.case_id for each in found)),
        )

    def _on(self, cases: list[Case], subject: Subject) -> list[Case]:
        if not subject.assets:
            return cases
        wanted = set(subject.assets)
        above = self._index.some(self._index.graph.walk([asset.urn for asset in wanted], "upstream"))

        def reaches(case: Case) -> bool:
            # A case's own blast radius follows columns, so lineage stands in only until it has one.
            near = wanted if case.context and case.context.blast_radius else wanted.union(above)
            return not near.isdisjoint(touched(self._index, case))

        return list(filter(reaches, cases))

    def _listing(self, phrase: str, cases: list[Case], subject: Subject) -> Result:
        name = self._language.join([asset.title for asset in subject.assets], 4)
        if not cases:
            return Result([self._say(f"no_{phrase}", name=name)])
        shown = cases[:MAX_LINES]
        places = [
            [c.asset for c in case.causes] or [a for c in case.checks for a in c.assets] for case in shown
        ]
        lines = bullets(self._language, [self._line(case) for case in cases])
        return Result(
            [self._say(phrase, n=len(cases), name=name), *lines],
            self._index.some(asset for each in places for asset in each),
            [case.id for case in shown],
        )

    def _line(self, case: Case) -> str:
        causes = [
            self._say(cause.grade, origin=origin(cause), summary=cause.summary) for cause in case.causes
        ]
        checks = self._language.join([check.name for check in case.checks], 3)
        found = " ".join(causes) or self._say("unexplained", checks=checks)
        return f"{case.id} ({case.opened_at:%Y-%m-%d}, {self._say(case.status)}): {found}"
