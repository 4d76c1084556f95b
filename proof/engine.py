"""From failing checks to graded findings."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from rootcase.cases.finding import Cause, Check, Finding, Grade, Invariant, RuledOut
from rootcase.proof.baseline import Baseline
from rootcase.proof.freshness import stopped_feed
from rootcase.proof.hypothesis import Hypothesis, Strength
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.intake import connected
from rootcase.proof.kinds import duplicates, nulls, orphans, playbook
from rootcase.proof.search import Explanation, Search
from rootcase.proof.table import Table
from rootcase.proof.writeup import write_up
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.session import Session

TABLE_KINDS: tuple[Callable[[Inquiry, Table], Iterable[Hypothesis]], ...] = (
    duplicates.propose,
    nulls.propose,
    orphans.propose,
)
PROJECT_KINDS: tuple[Callable[[Inquiry], Iterable[Hypothesis]], ...] = (playbook.propose,)


def verify(
    session: Session, checks: list[Check], declared: list[Invariant], baseline: Baseline
) -> list[Finding]:
    """Every check is in exactly one finding, with the others that share a cause."""
    inquiry = Inquiry(session, checks, declared, baseline)
    hypotheses: list[Hypothesis] = []
    explained: dict[str, Explanation] = {}
    try:
        hypotheses.extend(_propose(inquiry))
        _explain(inquiry, hypotheses, explained)
    except BudgetSpentError as budget:
        inquiry.limit(f"The search stopped early: it used its {budget}.")
    inquiry.budgeted = False
    origins = dict.fromkeys(pick.hypothesis.origin for each in explained.values() for pick in each.picks)
    causes = {origin: write_up(inquiry, origin, explained) for origin in origins}
    named = {check: [pick.hypothesis.origin for pick in each.picks] for check, each in explained.items()}
    for check in (check for check in checks if check.kind == "freshness"):
        if cause := stopped_feed(inquiry.ask, session.project.nodes[check.id], session.pii):
            causes.setdefault((check.id, None), cause)
            named[check.id] = [(check.id, None)]

    def marks(check: Check) -> Iterable[tuple[str, str | None]]:
        return named.get(check.id) or [("unexplained", asset) for asset in inquiry.reads[check.id]]

    return [
        _finding(
            inquiry,
            group,
            [c for o, c in causes.items() if any(o in marks(k) for k in group)],
            hypotheses,
            explained,
        )
        for group in connected(checks, marks)
    ]


def _propose(inquiry: Inquiry) -> Iterator[Hypothesis]:
    _ = inquiry.edges  # Finding the edges tells each table its parents, which every kind localises by.
    steps = [partial(kind, inquiry, table) for table in inquiry.tables.values() for kind in TABLE_KINDS]
    log = inquiry.session.warehouse.log
    for step in (*steps, *(partial(kind, inquiry) for kind in PROJECT_KINDS)):
        asked = len(log)
        try:
            for hypothesis in step():
                hypothesis.queries = [query.id for query in log[asked:]]
                asked = len(log)
                yield hypothesis
        except QueryError as error:
            inquiry.limit(f"A step of the search failed ({error.query_id}): {error.message.splitlines()[0]}")


def _bears_on(inquiry: Inquiry, hypothesis: Hypothesis, check: str) -> bool:
    reads = inquiry.reads[check]
    if hypothesis.asset not in reads:
        return any(repair.assets & reads.keys() for repair in hypothesis.repairs if repair.code)
    whole_rows = hypothesis.kind == "duplicates" or hypothesis.change is not None
    return whole_rows or hypothesis.column is None or hypothesis.column.lower() in reads[hypothesis.asset]


def _explain(inquiry: Inquiry, hypotheses: list[Hypothesis], explained: dict[str, Explanation]) -> None:
    searches = {
        check.id: Search(
            inquiry,
            inquiry.replayer.subject(check),
            [h for h in hypotheses if _bears_on(inquiry, h, check.id)],
        )
        for check in inquiry.checks
        if check.kind != "freshness"
    }

    def by_known_cause(check: str, least: Strength) -> Explanation | None:
        for known in {tuple(each.picks): each for each in explained.values() if each.proven}.values():
            picks = [pick for pick in known.picks if _bears_on(inquiry, pick.hypothesis, check)]
            settled = len(picks) == 1 and picks[0].hypothesis.history.strength >= least
            if settled and (found := searches[check].judge(picks)):
                return found
        return None

    for check, search in searches.items():
        if found := by_known_cause(check, Strength.PAST) or search.explain():
            explained[check] = found
    # What one check proved also settles another, which by itself could not tell rivals apart.
    for check in searches:
        if not (check in explained and explained[check].proven):
            found = by_known_cause(check, Strength.NONE)
            if found and (check not in explained or found.proven or not explained[check].after.passes):
                explained[check] = found


def _finding(
    inquiry: Inquiry,
    checks: list[Check],
    causes: list[Cause],
    hypotheses: list[Hypothesis],
    explained: dict[str, Explanation],
) -> Finding:
    ids = [check.id for check in checks]
    grade: Grade = "proven" if all(cause.grade == "proven" for cause in causes) else "verified"
    named = {(cause.asset, cause.column) for cause in causes}
    rivals = {rival for check in ids if check in explained for rival in explained[check].rivals}
    stopped = any(limit.startswith("The search stopped early") for limit in inquiry.limits)
    tested = [
        RuledOut(
            asset=hypothesis.asset,
            column=hypothesis.column,
            suspicion=inquiry.session.pii.mask_sql(hypothesis.claim),
            reason="Undoing it also clears the check, but the evidence that it changed is no stronger."
            if hypothesis in rivals
            else "The check still fails with it undone.",
            queries=hypothesis.queries,
        )
        for hypothesis in hypotheses
        if hypothesis.origin not in named
        and any(
            _bears_on(inquiry, hypothesis, check) and (check in explained or not stopped) for check in ids
        )
    ]
    upstream = {asset for check in ids for asset in inquiry.reads[check]}
    limits = list(inquiry.limits)
    for check in ids:
        if check in explained and (left := 1 - sum(explained[check].shares)) >= 0.05:
            limits.append(f"About {left:.0%} of the failing rows of {check} are not accounted for.")
    return Finding(
        checks=ids,
        grade=grade if causes else "unexplained",
        causes=sorted(causes, key=lambda cause: (cause.grade != "proven", -(cause.share or 0))),
        ruled_out=tested + [each for each in inquiry.ruled_out if each.asset in upstream],
        limits=limits,
    )
