"""Groups the checks by their causes, and says what became of every other change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rootcase.cases.models.finding import Cause, Check, Finding, Grade, Observed, Recall, RuledOut
from rootcase.cases.models.recipe import Recipe
from rootcase.cases.wording import count, listed
from rootcase.proof.change import Change, Strength
from rootcase.proof.compare.scene import Scene
from rootcase.proof.freshness import stopped_feed
from rootcase.proof.grouping import connected
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.isolate.probes import Suspect
from rootcase.proof.replay.grades import Explanation
from rootcase.proof.report.causes import causes_of
from rootcase.proof.report.row_marks import row_marks

Origin = tuple[str, str | None]


@dataclass
class Examined:
    """One check, as far as the search got. It has no scene if another check's cause cleared it."""

    scene: Scene | None = None
    suspects: list[Suspect] = field(default_factory=list)
    subsumed: list[Change] = field(default_factory=list)
    """The scene's changes that a suspect stands for."""
    explanation: Explanation | None = None


def findings(
    inquiry: Inquiry, examined: Mapping[str, Examined], recipes: Sequence[Recipe] = ()
) -> list[Finding]:
    explained = {check: each.explanation for check, each in examined.items() if each.explanation}
    scenes = {check: each.scene for check, each in examined.items() if each.scene}
    named = {check: [change.origin for change in each.changes] for check, each in explained.items()}
    causes = causes_of(inquiry, explained, scenes)
    for check in (check for check in inquiry.checks if check.kind == "freshness"):
        if cause := stopped_feed(inquiry.ask, inquiry.project.nodes[check.id], inquiry.session):
            named[check.id] = [(check.id, None)]
            causes += [] if any((c.asset, c.column) == (check.id, None) for c in causes) else [cause]

    def marks(check: Check) -> list[Origin]:
        return named.get(check.id) or [("unexplained", asset) for asset in inquiry.reads[check.id]]

    found = []
    for group in connected(inquiry.checks, marks):
        own = [c for c in causes if any((c.asset, c.column) in marks(check) for check in group)]
        found.append(_finding(inquiry, {c.id: examined.get(c.id, Examined()) for c in group}, own))
        changes = [change for c in group if c.id in explained for change in explained[c.id].changes]
        found[-1].row_marks = row_marks(inquiry, [c for c in group if c.id in examined], changes, scenes)
        found[-1].recalls = [_recall(recipe, own) for recipe in recipes]
    return found


def _recall(recipe: Recipe, causes: list[Cause]) -> Recall:
    places = {(each.asset, each.column) for each in recipe.probes}
    grades = {cause.grade for cause in causes if (cause.asset, cause.column) in places}
    proved = grades == {"proven"}
    return Recall(
        source=recipe.source,
        same_asset=recipe.same_asset,
        proved=proved,
        verified=bool(grades) and not proved,
        queries=0,
    )


def _finding(inquiry: Inquiry, examined: Mapping[str, Examined], causes: list[Cause]) -> Finding:
    grade: Grade = "proven" if all(cause.grade == "proven" for cause in causes) else "verified"
    named, mask = {(cause.asset, cause.column) for cause in causes}, inquiry.session.pii.mask_sql
    fates: dict[str, RuledOut | Observed] = {}
    for claim, fate in (pair for each in examined.values() for pair in _fates(each, named)):
        if not isinstance(fates.get(claim), Observed):  # It is ruled out only if it is so for every check.
            fates[claim] = fate.model_copy(
                update={k: mask(v) for k, v in fate if k in ("summary", "suspicion")}
            )
    upstream = {asset for check in examined for asset in inquiry.reads[check]} - {asset for asset, _ in named}
    limits = list(inquiry.limits)
    for said in dict.fromkeys(error.message for error in inquiry.unanswered):
        ids = [error.query_id for error in inquiry.unanswered if error.message == said]
        limits.append(f"{count(len(ids), 'query')} got no answer ({listed(ids, 3)}). {said}")
    ruled_out = [
        *(fate for fate in fates.values() if isinstance(fate, RuledOut)),
        *(each for each in inquiry.ruled_out if each.asset in upstream),
    ]
    for check, each in examined.items():
        found = each.explanation
        if (
            found
            and found.replayed
            and not found.replayed.after.passes
            and (left := 1 - sum(filter(None, found.shares))) >= 0.05
        ):
            limits.append(f"About {left:.0%} of the failing rows of {check} are not accounted for.")
    return Finding(
        checks=list(examined),
        grade=grade if causes else "unexplained",
        causes=sorted(causes, key=lambda cause: (cause.grade != "proven", -(cause.share or 0))),
        slices=[s for each in examined.values() if each.scene for s in each.scene.trace.slices.values()],
        changes=[fate for fate in fates.values() if isinstance(fate, Observed)],
        ruled_out=[] if inquiry.stopped or inquiry.unanswered else ruled_out,
        limits=limits,
    )


def _fates(examined: Examined, named: set[Origin]) -> Iterator[tuple[str, RuledOut | Observed]]:
    def ruled_out(change: Change, reason: str) -> tuple[str, RuledOut]:
        suspicion = f"that the check fails because {change.clause}"
        return change.claim, RuledOut(
            asset=change.asset,
            column=change.column,
            suspicion=suspicion,
            reason=reason,
            queries=change.queries,
        )

    def observed(change: Change, reason: str) -> tuple[str, Observed]:
        summary = f"{change.claim}. {change.note}".strip()
        return change.claim, Observed(
            asset=change.asset, column=change.column, summary=summary, reason=reason
        )

    found = examined.explanation
    proven, cleared = bool(found and found.proven), bool(found and found.replayed and found.replayed.clears)
    for change in examined.scene.changes if examined.scene else ():
        if (
            change in examined.subsumed
            or change.history.strength == Strength.CHRONIC
            or change.origin in named
        ):
            continue
        if not cleared:
            yield observed(change, "It could not be tested: the search stopped first.")
        elif not change.overlap:  # Else it may be an effect of the cause.
            yield ruled_out(change, "The check passes with the cause undone, and this left as it is.")
    for suspect in (each for each in examined.suspects if each.change.origin not in named):
        change = suspect.change
        apart = change.past is not None and change.past.slice is not None and not change.overlap
        if change.history.strength == Strength.CHRONIC or (
            proven and change.past and not suspect.change.repair and suspect.share
        ):
            continue  # It is no change, or an effect of the cause.
        if suspect.obstacle:
            yield observed(change, suspect.obstacle)
        elif suspect.replayed and suspect.replayed.clears:
            yield observed(
                change, "Undoing it also clears the check, but the evidence does not single it out."
            )
        elif not suspect.moved and suspect.stand_in and (change.repair or apart):
            yield ruled_out(change, f"The same rows fail {suspect.stand_in.undoes}.")
        else:
            yield observed(
                change,
                f"A replay with it set aside changes {suspect.moved or 0:.0%} of the failing rows, "
                "and the check still fails.",
            )
