"""Finds the smallest set of repairs that clears one check, and grades it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice, product

from rootcase.proof.hypothesis import Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.replay import Outcome, Subject
from rootcase.warehouse.connection import QueryError

MAX_CAUSES = 4
MAX_COMBINATIONS = 80
MIN_SHARE = 0.25
"""A cause that clears nothing must account for this much of the failing rows to be named."""


@dataclass(frozen=True)
class Pick:
    hypothesis: Hypothesis
    repair: Repair

    @property
    def is_probe(self) -> bool:
        return self.repair in self.hypothesis.probes


@dataclass
class Explanation:
    picks: list[Pick]
    before: Outcome
    after: Outcome
    shares: list[float]
    caveat: str = ""
    """Why it is not proven. Empty when it is."""
    rivals: list[Hypothesis] = field(default_factory=list)
    """The other hypotheses that clear the check."""

    @property
    def proven(self) -> bool:
        return not self.caveat


def _standing(hypothesis: Hypothesis) -> tuple[int, float]:
    return hypothesis.history.strength, hypothesis.weight


class Search:
    def __init__(self, inquiry: Inquiry, subject: Subject, candidates: list[Hypothesis]) -> None:
        self._inquiry = inquiry
        self._replayer = inquiry.replayer
        self._subject = subject
        self._candidates = sorted(candidates, key=_standing, reverse=True)
        self.tested: set[Hypothesis] = set()
        self._failing = [check.id for check in inquiry.checks]

    def explain(self, *, thoroughly: bool) -> Explanation | None:
        """Only a thorough search goes on to sets of repairs, and to probes."""
        singles: list[Pick] = []
        for hypothesis in self._candidates:
            # Once a suspect that is known to be new clears the check, one with less history is no rival.
            if singles and _is_new(singles[0].hypothesis) and not _is_new(hypothesis):
                break
            told = any(self._tells_all(pick, hypothesis.asset) for pick in singles)
            if not told and (found := self._clearing([], hypothesis, hypothesis.repairs)):
                singles.append(found)
        if singles and singles[0].hypothesis.history.strength > Strength.CHRONIC:
            return self._among_rivals(singles)
        if singles:
            # What has always been so is the last resort, after anything that the rows trace to.
            traced = self._probe([]) if thoroughly else None
            return traced or self._among_rivals(singles)
        if not thoroughly:
            return None
        kept = self._reduce()
        together = kept if kept and self._clears(kept) else self._combine()
        if together:
            return self.judge(self._minimal(together))
        return self._trace(kept)

    def judge(self, picks: list[Pick]) -> Explanation | None:
        """The grade of picks that clear the check, or None if they do not."""
        if not self._clears(picks):
            return None
        caveat = next((pick.hypothesis.doubt for pick in picks if pick.hypothesis.doubt), "")
        if not caveat and any(pick.is_probe for pick in picks):
            caveat = "The failing rows trace to it, but the true rows cannot be put back in a replay."
        elif not caveat and any(pick.hypothesis.history.strength == Strength.CHRONIC for pick in picks):
            caveat = "Such rows run through the table's whole past, so something else may have changed."
        if not caveat and (broken := self._broken_by(picks)):
            caveat = f"The repair clears the check, but breaks {', '.join(broken[:3])}."
        before, after = self._run(picks, control=True), self._run(picks)
        return Explanation(picks, before, after, [self._share(picks, pick) for pick in picks], caveat)

    def _run(self, picks: Sequence[Pick], *, control: bool = False) -> Outcome:
        self.tested.update(pick.hypothesis for pick in picks)
        return self._replayer.run(self._subject, [pick.repair for pick in picks], control=control)

    def _clears(self, picks: Sequence[Pick]) -> bool:
        return self._run(picks).passes and not self._run(picks, control=True).passes

    def _broken_by(self, picks: Sequence[Pick]) -> list[str]:
        return self._replayer.broken_by([pick.repair for pick in picks], self._failing)

    def _share(self, picks: list[Pick], pick: Pick) -> float:
        """The part of the failing rows that remain when every other repair is made."""
        if len(picks) == 1:
            return 1.0
        total = self._run(picks, control=True).rows
        left = self._run([other for other in picks if other is not pick]).rows
        return min(1.0, left / total) if total and left is not None else 1.0

    def _clearing(self, kept: list[Pick], hypothesis: Hypothesis, repairs: list[Repair]) -> Pick | None:
        """The first alternative that clears the check, preferring one that breaks no other."""
        first = None
        for pick in (Pick(hypothesis, repair) for repair in repairs):
            if not pick.is_probe and self._spared_by_refresh([*kept, pick]):
                pick = Pick(hypothesis, replace(pick.repair, keeps_increments=True))
            if self._clears([*kept, pick]):
                if pick.is_probe or not self._broken_by([*kept, pick]):
                    return pick
                first = first or pick
        return first

    def _spared_by_refresh(self, picks: list[Pick]) -> bool:
        """Whether the control loses the failure, because an incremental model takes the fault in too."""
        reads = self._inquiry.reads[self._subject.id]
        below = self._inquiry.project.downstream(*picks[-1].repair.assets) - picks[-1].repair.assets
        passed = any(
            self._inquiry.project.nodes[a].materialized == "incremental" for a in below & reads.keys()
        )
        return passed and self._run(picks, control=True).passes

    def _tells_all(self, pick: Pick, asset: str) -> bool:
        """Whether the pick proves a fault in whole rows of the asset, so no other account of it is needed."""
        hypothesis = pick.hypothesis
        whole = hypothesis.asset == asset and hypothesis.column is None and not hypothesis.change
        return whole and (found := self.judge([pick])) is not None and found.proven

    def _among_rivals(self, singles: list[Pick]) -> Explanation | None:
        judged = [found for pick in singles if (found := self.judge([pick]))]
        # A changed model or check is not to blame while its input has gone wrong.
        if all(pick.hypothesis.change for pick in singles):
            strongest = singles[0].hypothesis.history.strength
            traced = (
                self._clearing([], h, h.probes)
                for h in self._candidates
                if _is_new(h) and h.history.strength >= strongest
            )
            judged += [found for pick in traced if pick and (found := self.judge([pick]))]
        if any(_is_new(each.picks[0].hypothesis) and not self._edits_check(each) for each in judged):
            judged = [each for each in judged if not self._edits_check(each)]

        # Nor has a model drifted when it merely lags behind a fault in its input.
        if all(pick.repair.refresh for pick in singles) and (lagging := self._lagging_behind()):
            return lagging
        if any(
            _is_new(each.picks[0].hypothesis) and each.picks[0].repair.keeps_increments for each in judged
        ):
            judged = [each for each in judged if not each.picks[0].repair.refresh]

        def rank(each: Explanation) -> tuple[int, bool, float]:
            strength, weight = _standing(each.picks[0].hypothesis)
            return strength, each.proven, weight

        leader = max(judged, key=rank).picks[0].hypothesis
        # Two accounts of the same asset are no rivals, and the one that a replay settles is kept.
        same = [each for each in judged if each.picks[0].hypothesis.asset == leader.asset]
        best = max(same, key=lambda each: (each.proven, each.picks[0].hypothesis.change is None, rank(each)))
        best.rivals = [each.picks[0].hypothesis for each in judged if each is not best]
        strength = leader.history.strength
        for rival in best.rivals:
            distinct = rival.asset != leader.asset or (
                rival.kind == leader.kind == best.picks[0].hypothesis.kind == "clock_shift"
                and rival.column != leader.column
            )
            other = rival.history.strength
            unsettled = other == strength or (strength == Strength.FAINT and other == Strength.NONE)
            if distinct and unsettled and best.proven:
                best.caveat = (
                    f"A rival clears the check as well ({rival.clause}), "
                    "and history does not show which changed."
                )
        return best

    def _lagging_behind(self) -> Explanation | None:
        """A fault that an incremental model holds only in its newest rows, so that a refresh hides it."""
        for hypothesis in (h for h in self._candidates if _is_new(h)):
            for repair in (repair for repair in hypothesis.repairs[:2] if not repair.refresh):
                picks = [Pick(hypothesis, replace(repair, keeps_increments=True))]
                before, after = self._run(picks, control=True), self._run(picks)
                if before.rows and after.rows is not None and after.rows <= (1 - MIN_SHARE) * before.rows:
                    caveat = (
                        "An incremental model has stored part of the fault, which no replay can take out."
                    )
                    return Explanation(picks, before, after, [1 - after.rows / before.rows], caveat)
        return None

    def _edits_check(self, explanation: Explanation) -> bool:
        return self._subject.spec is not None and explanation.picks[0].hypothesis.asset == self._subject.id

    def _options(self, kept: list[Pick]) -> Iterator[Pick]:
        taken = {pick.hypothesis for pick in kept}
        for hypothesis in self._candidates:
            if hypothesis not in taken:
                yield from (Pick(hypothesis, repair) for repair in hypothesis.repairs)

    def _reduce(self) -> list[Pick]:
        """Adds the repair that leaves the fewest failing rows, for as long as one helps."""
        kept: list[Pick] = []
        while len(kept) < MAX_CAUSES and not (kept and self._run(kept).passes):
            best: tuple[Pick, Outcome] | None = None
            for pick in self._options(kept):
                outcome = self._run([*kept, pick])
                current = self._run(kept) if kept else self._replayer.run(self._subject)
                if not outcome.better_than(best[1] if best else current):
                    continue
                if outcome.better_than(self._run([*kept, pick], control=True)):
                    best = (pick, outcome)
                if best and best[1].passes:
                    break
            if best is None:
                break
            kept.append(best[0])
        return kept

    def _moves(self, pick: Pick) -> bool:
        before, after = self._run([pick], control=True), self._run([pick])
        if before.rows is None or after.rows is None:
            return before.rows is None and _first_line(before) != _first_line(after)
        return after.rows != before.rows or self._replayer.moved(self._subject, [], pick.repair) > 0

    def _combine(self) -> list[Pick] | None:
        """Faults that spoil the same rows help only together, so try sets of those that move the rows."""
        moving = [
            [Pick(hypothesis, repair) for repair in hypothesis.repairs[:3]]
            for hypothesis in self._candidates
            if any(self._moves(Pick(hypothesis, repair)) for repair in hypothesis.repairs[:2])
        ]
        sets = (picks for size in (2, 3) for group in combinations(moving, size) for picks in product(*group))
        return next((list(picks) for picks in islice(sets, MAX_COMBINATIONS) if self._clears(picks)), None)

    def _minimal(self, picks: list[Pick]) -> list[Pick]:
        for pick in sorted(picks, key=lambda pick: _standing(pick.hypothesis)):
            rest = [other for other in picks if other is not pick]
            if rest and self._clears(rest):
                picks = rest
        return picks

    def _probe(self, kept: list[Pick], *, chronic: bool = False) -> Explanation | None:
        taken = {pick.hypothesis for pick in kept}
        taken |= {h for h in self._candidates if (h.history.strength == Strength.CHRONIC) != chronic}
        for hypothesis in (h for h in self._candidates if h not in taken):
            if pick := self._clearing(kept, hypothesis, hypothesis.probes):
                return self.judge(self._minimal([*kept, pick]))
        return None

    def _trace(self, kept: list[Pick]) -> Explanation | None:
        """No repair clears the check, so look for what the failing rows trace to."""
        if found := self._probe([]) or (self._probe(kept) if kept else None):
            return found
        stands = self._replayer.run(self._subject)
        picks, shares, rows = [], [], stands.rows
        for index, pick in enumerate(kept):
            left = self._run(kept[: index + 1]).rows or 0
            share = 1.0 if stands.rows is None or rows is None else (rows - left) / max(1, stands.rows)
            rows = left
            if len(kept) == 1 and pick.repair.rows:
                share = max(share, self._replayer.moved(self._subject, [], pick.repair))
            if share >= MIN_SHARE and _may_trace(pick.hypothesis):
                picks.append(pick)
                shares.append(share)
        remaining = 1.0 if stands.rows is None else max(0.0, 1 - sum(shares))
        if remaining >= MIN_SHARE and (mover := self._best_mover(picks)):
            picks.append(mover[0])
            shares.append(mover[1] * remaining)
        if not picks:
            return self._probe([], chronic=True)
        caveat = "The failing rows trace to it, but no repair clears the check."
        return Explanation(picks, self._run(picks, control=True), self._run(picks), shares, caveat)

    def _best_mover(self, kept: list[Pick]) -> tuple[Pick, float] | None:
        """The violation that most of the remaining rows depend on. An edit that moves rows shows nothing."""
        taken = {pick.hypothesis.asset for pick in kept if pick.hypothesis.column is None}
        taken_origins = {pick.hypothesis.origin for pick in kept}
        repairs = [pick.repair for pick in kept]
        found = []
        for hypothesis in self._candidates:
            if hypothesis.asset in taken or hypothesis.origin in taken_origins:
                continue
            tries = [
                r for r in (*hypothesis.probes[:4], *hypothesis.repairs[:2]) if not r.code and not r.refresh
            ]
            if not _may_trace(hypothesis) or not tries:
                continue
            share, repair = max(
                ((self._replayer.moved(self._subject, repairs, repair), repair) for repair in tries),
                key=lambda tried: tried[0],
            )
            share = max(share, self._dated_within(hypothesis, repairs))
            if share >= (MIN_SHARE if _is_new(hypothesis) else 0.9):
                found.append((round(share, 1), _standing(hypothesis), Pick(hypothesis, repair), share))
        best = max(found, key=lambda each: each[:2], default=None)
        return (best[2], best[3]) if best else None

    def _dated_within(self, hypothesis: Hypothesis, repairs: list[Repair]) -> float:
        if hypothesis.period is None:
            return 0.0
        failing = self._replayer.failing_rows(self._subject, repairs)
        try:
            shape = self._inquiry.ask(
                f"SELECT * FROM (\n{failing}\n) LIMIT 0", f"the columns of {self._subject.id}"
            )
            start, end = hypothesis.period
            dated = [
                f"epoch_us(CAST(#{index + 1} AS TIMESTAMP)) BETWEEN {start} AND {end}"
                for index, kind in enumerate(shape.types)
                if kind.startswith(("DATE", "TIMESTAMP")) and not kind.endswith("]")
            ]
            if not dated:
                return 0.0
            sql = f"SELECT avg((({' OR '.join(dated)}) IS TRUE)::INT) FROM (\n{failing}\n)"
            return (
                self._inquiry.ask(sql, f"failing rows of {self._subject.id} dated within the gap").value
                or 0.0
            )
        except QueryError:
            return 0.0


def _is_new(hypothesis: Hypothesis) -> bool:
    return hypothesis.history.strength >= Strength.PAST


def _may_trace(hypothesis: Hypothesis) -> bool:
    """Whether it can be named on the strength of failing rows that move, with the check still failing."""
    return hypothesis.history.strength > Strength.CHRONIC and not hypothesis.speculative


def _first_line(outcome: Outcome) -> str:
    return (outcome.error or "").partition("\n")[0]
