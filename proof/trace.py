"""When no repair clears a check, finds what its failing rows trace to. That earns `verified`."""

from rootcase.proof.hypothesis import Hypothesis, Repair, Strength
from rootcase.proof.trial import MIN_SHARE, Explanation, Pick, Trial
from rootcase.warehouse.connection import QueryError


def probe(trial: Trial, kept: list[Pick], *, chronic: bool = False) -> Explanation | None:
    taken = {pick.hypothesis for pick in kept}
    taken |= {h for h in trial.candidates if (h.history.strength == Strength.CHRONIC) != chronic}
    for hypothesis in (h for h in trial.candidates if h not in taken):
        if pick := trial.clearing(kept, hypothesis, hypothesis.probes):
            return trial.judge(trial.minimal([*kept, pick]))
    return None


def trace(trial: Trial, kept: list[Pick]) -> Explanation | None:
    """No repair clears the check, so look for what the failing rows trace to."""
    if found := probe(trial, []) or (probe(trial, kept) if kept else None):
        return found
    stands = trial.replayer.run(trial.subject)
    picks, shares, rows = [], [], stands.rows
    for index, pick in enumerate(kept):
        left = trial.run(kept[: index + 1]).rows or 0
        share = 1.0 if stands.rows is None or rows is None else (rows - left) / max(1, stands.rows)
        rows = left
        if len(kept) == 1 and pick.repair.rows:
            share = max(share, trial.replayer.moved(trial.subject, [], pick.repair))
        if share >= MIN_SHARE and _may_trace(pick.hypothesis):
            picks.append(pick)
            shares.append(share)
    remaining = 1.0 if stands.rows is None else max(0.0, 1 - sum(shares))
    if remaining >= MIN_SHARE and (mover := _best_mover(trial, picks)):
        picks.append(mover[0])
        shares.append(mover[1] * remaining)
    if not picks:
        return probe(trial, [], chronic=True)
    caveat = "The failing rows trace to it, but no repair clears the check."
    return Explanation(picks, trial.run(picks, control=True), trial.run(picks), shares, caveat)


def _best_mover(trial: Trial, kept: list[Pick]) -> tuple[Pick, float] | None:
    """The violation that most of the remaining rows depend on. An edit that moves rows shows nothing."""
    taken = {pick.hypothesis.asset for pick in kept if pick.hypothesis.column is None}
    taken_origins = {pick.hypothesis.origin for pick in kept}
    repairs = [pick.repair for pick in kept]
    found = []
    for hypothesis in trial.candidates:
        if hypothesis.asset in taken or hypothesis.origin in taken_origins:
            continue
        tries = [r for r in (*hypothesis.probes[:4], *hypothesis.repairs[:2]) if not r.code and not r.refresh]
        if not _may_trace(hypothesis) or not (tries := [r for r in tries if trial.is_relevant(kept, r)]):
            continue
        share, repair = max(
            ((trial.replayer.moved(trial.subject, repairs, repair), repair) for repair in tries),
            key=lambda tried: tried[0],
        )
        share = max(share, _dated_within(trial, hypothesis, repairs))
        if share >= (MIN_SHARE if hypothesis.is_new else 0.9):
            found.append((round(share, 1), hypothesis.standing, Pick(hypothesis, repair), share))
    best = max(found, key=lambda each: each[:2], default=None)
    return (best[2], best[3]) if best else None


def _dated_within(trial: Trial, hypothesis: Hypothesis, repairs: list[Repair]) -> float:
    if hypothesis.period is None:
        return 0.0
    failing = trial.replayer.failing_rows(trial.subject, repairs)
    try:
        shape = trial.inquiry.ask(
            f"SELECT * FROM (\n{failing}\n) LIMIT 0", f"the columns of {trial.subject.id}"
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
        return trial.inquiry.ask(sql, f"failing rows of {trial.subject.id} dated within the gap").value or 0.0
    except QueryError:
        return 0.0


def _may_trace(hypothesis: Hypothesis) -> bool:
    """Whether it can be named on the strength of failing rows that move, with the check still failing."""
    return hypothesis.history.strength > Strength.CHRONIC and not hypothesis.speculative
