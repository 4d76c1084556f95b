"""One evaluation: stage what is missing, record the baselines, and score every incident."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from rootcase.errors import UserError
from rootcase.scenarios.evaluation.score import Outcome, healthy_build_of, learn, score
from rootcase.scenarios.evaluation.summary import Summary, summarise
from rootcase.scenarios.injector.change import TRUTH_FILE, Truth
from rootcase.scenarios.injector.kinds import KINDS
from rootcase.scenarios.injector.staging import Stager, open_keep
from rootcase.scenarios.injector.subjects import KEEP_MARKER, Copied, Subject, bundled
from rootcase.scenarios.injector.workshop import Slot

INCIDENTS = 160
METHODS = {"baseline": True, "no_baseline": False}
OnProgress = Callable[[str, str], None]
"""Is told a stage, and what it has just done."""


@dataclass(frozen=True)
class Plan:
    project: Path | None = None
    keep: Path | None = None
    incidents: int | None = None
    """By default `INCIDENTS`, or with `score_only` all that are kept."""
    seed: int = 1
    kinds: Sequence[str] = ()
    only: Sequence[str] = ()
    jobs: int = 1
    baseline: bool | None = None
    """None scores both with it and without."""
    relearn: bool = False
    score_only: bool = False


def stage(plan: Plan, on_progress: OnProgress) -> list[Path]:
    """The folders of the plan's incidents, in `plan.keep`."""
    assert plan.keep
    if unknown := [kind for kind in plan.kinds if kind not in KINDS]:
        raise UserError(
            f"There is no kind of fault {unknown[0][:40]!r}.", f"Choose among {', '.join(KINDS)}."
        )
    if plan.score_only:
        incidents = _kept(plan, plan.keep.expanduser().resolve())
    else:
        subjects = [Copied(plan.project)] if plan.project else bundled()
        slots = [_slot(name, subjects) for name in dict.fromkeys(plan.only)]
        incidents = list(_stage(plan, subjects, slots, open_keep(plan.keep), on_progress))
    if not incidents:
        raise UserError(
            "None of the faults that were tried made a check fail.",
            "Try other kinds, or add tests to the project.",
        )
    if older := [each.name for each in incidents if not Truth.read(each).sound]:
        raise UserError(
            f"{older[0]} was staged by an earlier version, which did not keep the data before the fault.",
            "Name a new folder with --keep.",
        )
    return incidents


def evaluate(plan: Plan, on_progress: OnProgress) -> Summary:
    with ExitStack() as stack:
        keep = plan.keep or Path(stack.enter_context(TemporaryDirectory(prefix="rootcase-eval-")))
        incidents = stage(replace(plan, keep=keep), on_progress)
        methods = {name: learned for name, learned in METHODS.items() if plan.baseline in (None, learned)}
        if any(methods.values()):
            builds = {incident: healthy_build_of(incident) for incident in incidents}
            for build in dict.fromkeys(builds.values()):
                learn(build, [each for each in incidents if builds[each] == build], again=plan.relearn)
        pool = ProcessPoolExecutor(plan.jobs, get_context("spawn")) if plan.jobs > 1 else None
        if pool:
            stack.callback(pool.shutdown, cancel_futures=True)
        each = partial(score, methods=methods)
        outcomes = []
        for outcome in pool.map(each, incidents) if pool else map(each, incidents):
            outcomes.append(outcome)
            on_progress(f"scored {len(outcomes)}/{len(incidents)}", _verdicts(outcome))
    return summarise(outcomes)


def _kept(plan: Plan, keep: Path) -> list[Path]:
    """The first of each kind and project come first, so that any number of them is a fair sample."""
    found = keep.glob(f"[!.]*/{TRUTH_FILE}") if (keep / KEEP_MARKER).exists() else ()
    truths = {truth.id: truth for truth in (Truth.read(file.parent) for file in found)}
    names = [
        name
        for name in truths
        if truths[name].kind in (plan.kinds or KINDS) and name in (plan.only or truths)
    ]
    absent = [name for name in plan.only if name not in names]
    if absent or not names:
        what = f"incident {absent[0][:80]!r}" if absent else "such incidents"
        raise UserError(f"{keep} holds no {what}.", "Leave out --score-only to stage what is missing.")
    names.sort(key=lambda name: (int(name.rpartition("-")[2]), KINDS.index(truths[name].kind), name))
    return [keep / name for name in names[: plan.incidents]]


def _stage(
    plan: Plan, subjects: Sequence[Subject], slots: list[Slot], keep: Path, on_progress: OnProgress
) -> Iterator[Path]:
    kinds = [kind for kind in KINDS if kind in plan.kinds or not plan.kinds]
    for index, subject in enumerate(subjects):
        with Stager(subject, keep, plan.jobs, partial(on_progress, "staged")) as stager:
            if slots:
                yield from stager.exactly([slot for slot in slots if slot.project == subject.name])
            else:
                share = len(range(index, plan.incidents or INCIDENTS, len(subjects)))
                yield from stager.evenly(plan.seed, kinds, share)


def _slot(name: str, subjects: Sequence[Subject]) -> Slot:
    projects = [subject.name for subject in subjects]
    match name.split("-"):
        case [project, seed, kind, number] if (
            project in projects and kind in KINDS and seed.isdecimal() and number.isdecimal()
        ):
            return Slot(project, int(seed), kind, int(number))
    raise UserError(
        f"{name[:80]!r} is not an incident of {' or '.join(projects)}.",
        f"An id is PROJECT-SEED-KIND-NUMBER, such as {projects[0]}-1-nulls-2.",
    )


def _verdicts(outcome: Outcome) -> str:
    words = (each.result for each in outcome.scores.values())
    return f"{outcome.truth.id}: {', '.join(words)}"
