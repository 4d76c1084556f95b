"""The diagnosis that code writes, when no model does."""

from collections.abc import Iterable

from rootcase.cases.models.case import Case, Diagnosis
from rootcase.cases.models.finding import Cause, Replay
from rootcase.cases.wording import CODE_FOLLOWS, count, label, listed, origin, sentence, traced

AUTHOR = "template"
SEEN_BY_PEOPLE = ("exposure", "dashboard")


def write(case: Case, fallback_reason: str | None = None) -> Diagnosis:
    explained = bool(case.causes)
    return Diagnosis(
        root_cause=_root_cause(case) if explained else "No cause was found.",
        mechanism=_join(_mechanism(case, cause) for cause in case.causes) if explained else _searched(case),
        impact=_impact(case),
        next_step=_next_step(case),
        author=AUTHOR,
        fallback_reason=fallback_reason,
    )


def _join(sentences: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(filter(None, sentences)))


def _check_name(case: Case, check_id: str) -> str:
    return next((check.name for check in case.checks if check.id == check_id), label(check_id))


def _root_cause(case: Case) -> str:
    sentences = [f"There are {len(case.causes)} causes."] if len(case.causes) > 1 else []
    for cause in case.causes:
        sentences.append(cause.summary)
        if label(cause.asset) not in cause.summary:
            sentences.append(f"The origin is {origin(cause)}.")
        if cause.where and cause.where not in cause.summary:
            sentences.append(f"It is confined to rows where {cause.where}.")
        sentences.append(cause.history)
        if cause.assumption:
            sentences.append(f"Assumption: {sentence(cause.assumption)} {CODE_FOLLOWS}")
    if case.recurrence_of:
        sentences.append(f"This is a recurrence of case {case.recurrence_of}.")
    return _join(sentences)


def _mechanism(case: Case, cause: Cause) -> str:
    checks = {check.id for check in case.checks if check.kind not in ("freshness", "run")}
    between = [label(asset) for asset in cause.path if asset != cause.asset and asset not in checks]
    on_path = [check for check in case.checks if check.id in cause.path[1:]]
    reached = listed([check.name for check in on_path or case.checks], 3)
    if between:
        sentences = [f"From {label(cause.asset)} it passes through {listed(between, 6)} to fail {reached}."]
    else:
        what = "change" if cause.assumption else "fault"
        sentences = [f"The {what} in {label(cause.asset)} fails {reached}."]
    if cause.witness:
        sentences.append(f"Witness: {sentence(cause.witness)}")
    if cause.repair and cause.replays:
        outcomes = listed([_outcome(case, replay) for replay in cause.replays], 4)
        sentences.append(f"Replayed {cause.repair}, {outcomes}.")
    return _join([*sentences, cause.caveat])


def _outcome(case: Case, replay: Replay) -> str:
    name = _check_name(case, replay.check)
    before = "an error" if replay.before is None else count(replay.before, "failing row")
    if replay.passes:
        return f"{name} goes from {before} to passing"
    if replay.after is None:
        return f"{name} ends in an error"
    return f"{name} still fails on {count(replay.after, 'row')}"


def _searched(case: Case) -> str:
    sentences = []
    for evidence in case.evidence[:3]:
        name = _check_name(case, evidence.check)
        if evidence.passes:
            sentences.append(f"The check {name} passes in the warehouse now.")
        elif evidence.failing_rows is None and evidence.error is None:
            sentences.append(f"The check {name} was reported as failing.")
        elif evidence.failing_rows is None:
            sentences.append(f"The check {name} could not run.")
        else:
            sentences.append(f"The check {name} finds {count(evidence.failing_rows, 'failing row')}.")
    if slices := list(dict.fromkeys(map(traced, case.slices))):
        sentences.append(f"The failing rows come from {listed(slices, 3)}.")
    if changed := list(dict.fromkeys(map(origin, case.changes))):
        sentences.append(f"What changed in {listed(changed)} is neither shown to be the cause nor ruled out.")
    # To name an asset as cleared while one of its changes is open would clear that change too.
    still_open = {change.asset for change in case.changes}
    suspects = list(dict.fromkeys(origin(each) for each in case.ruled_out if each.asset not in still_open))
    if suspects:
        sentences.append(f"Suspicions about {listed(suspects)} were tested and ruled out.")
    elif not changed:
        sentences.append("No broken invariant was found that accounts for the failure.")
    return _join([*sentences, *case.limits[:2]])


def _impact(case: Case) -> str:
    context = case.context
    if context is None:
        return "What lies downstream is not known."
    others = [asset.name for asset in context.blast_radius if asset.type not in SEEN_BY_PEOPLE]
    sentences = []
    if models := [reach.name or label(reach.model) for reach in case.threatened]:
        sentences.append(f"It threatens {count(len(models), 'production model')}: {listed(models)}.")
    if others:
        verb = "affects" if case.causes else "may affect"
        sentences.append(f"Downstream it {verb} {count(len(others), 'asset')}: {listed(others)}.")
    for kind in SEEN_BY_PEOPLE:
        if names := [asset.name for asset in context.blast_radius if asset.type == kind]:
            sentences.append(f"It reaches the {kind}{'s' * (len(names) > 1)} {listed(names)}.")
    if context.degraded:
        sentences.append("The catalog did not answer in full, so more may be affected.")
    elif not sentences:
        sentences.append("The catalog shows nothing downstream.")
    return _join(sentences)


def _usual_step(cause: Cause) -> str:
    if cause.assumption:
        return "If the data is right, change the model or test that assumes otherwise, then run dbt again."
    return f"Correct {origin(cause)}, then run dbt again."


def _next_step(case: Case) -> str:
    if case.causes:
        step = _join(cause.next_step or _usual_step(cause) for cause in case.causes)
    elif case.from_metadata:
        step = "Start from the failing check's last run in the catalog, and the tool that ran it."
    else:
        step = (
            f"Start from the failing rows and queries in `rootcase show {case.id} --sql`. "
            "If they break a business rule, declare it in a playbook so that it is tested next time."
        )
    owners = case.context.owners if case.context else []
    return f"{step} The verdict is for {listed(owners)}." if owners else step
