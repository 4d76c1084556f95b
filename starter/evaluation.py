"""`rootcase eval`: runs an evaluation and prints its figures."""

import os
from dataclasses import asdict

from rootcase.cases.wording import count
from rootcase.scenarios.evaluation.healthy_days import healthy_days
from rootcase.scenarios.evaluation.memory import Memory
from rootcase.scenarios.evaluation.run import Plan, evaluate
from rootcase.scenarios.evaluation.summary import Figures, Miss
from rootcase.scenarios.injector.change import Origin
from rootcase.starter.output import Output
from rootcase.starter.page import Page

_NAMES = {
    "baseline": "Rootcase",
    "no_baseline": "Rootcase, no baseline",
    "most_upstream_test": "Most upstream test",
    "largest_profile_change": "Largest profile change",
}
_SHORT = {
    "baseline": "Baseline",
    "no_baseline": "No baseline",
    "most_upstream_test": "Upstream",
    "largest_profile_change": "Profile",
}
_SITUATIONS = {"repeat": "Repeat", "look_alike": "Look-alike", "other_cause": "Other cause"}


def injected(out: Output, plan: Plan) -> None:
    summary = evaluate(plan, out.progress)
    out.answer(summary.model_dump(mode="json"))
    with out.page() as page:
        for miss in summary.misses:
            _miss(page, miss)
        page.heading("Right origin / proven / wrong proofs")
        _breakdown(page, "Kind", summary.by_kind)
        page.gap()
        _breakdown(page, "Project", summary.by_project)
        page.heading(count(summary.overall.incidents, "incident"))
        _overall(page, summary.overall)
        if summary.memory:
            _memory(page, summary.memory)


def quiet(out: Output, days: int) -> None:
    # These describe the user's own project, and would send the demo's baseline to their home folder.
    for variable in [variable for variable in os.environ if variable.startswith(("DBT_", "ROOTCASE_"))]:
        del os.environ[variable]
    out.progress("set-up", f"Building the demo, then loading and building {count(days, 'healthy day')}.")
    result = healthy_days(days)
    out.answer(asdict(result) | {"share_fired": result.share_fired})
    with out.page() as page:
        page.heading(f"{count(result.days, 'healthy day')}: {count(result.incidents, 'incident')}")
        page.say(
            f"Of {result.invariants:,} learned invariants that could be promoted, "
            f"{len(result.fired):,} fired ({result.share_fired:.1%})."
        )
        for statement, day in result.fired.items():
            page.bullet(f"Day {day}: {statement}")


def _miss(page: Page, miss: Miss) -> None:
    truth, score = miss.truth, miss.score
    verdict = "wrong proof" if score.wrong_proof else "missed"
    page.heading(
        f"{truth.id}, {_SHORT[miss.method].lower()}: {verdict}", "bold red" if score.wrong_proof else "bold"
    )
    for origin, story in zip(truth.origins, truth.fault, strict=True):
        page.field("Truth", f"{origin}: {story}.")
    for cause in score.found:
        page.field("Found", f"{Origin(asset=cause.asset, column=cause.column)}: {cause.kind}, {cause.grade}.")
    page.field("Found", "" if score.found else "No cause.")
    page.field("Error", score.error)


def _breakdown(page: Page, title: str, groups: dict[str, Figures]) -> None:
    first = next(iter(groups.values()))
    rows = [
        [
            name,
            str(figures.incidents),
            *(f"{t.right} / {t.proven} / {t.wrong_proofs}" for t in figures.engine.values()),
            *map(str, figures.simple.values()),
        ]
        for name, figures in groups.items()
    ]
    page.table([title, "Incidents", *(_SHORT[method] for method in (*first.engine, *first.simple))], rows)


def _overall(page: Page, figures: Figures) -> None:
    total = figures.incidents
    rows = [
        [
            _NAMES[method],
            f"{tally.right / total:.1%}",
            f"{tally.proven / total:.1%}",
            str(tally.wrong_proofs),
            f"{tally.median_seconds:.1f} ({tally.worst_seconds:.1f})",
            f"{tally.median_queries:.0f} ({tally.worst_queries})",
        ]
        for method, tally in figures.engine.items()
    ]
    rows += [[_NAMES[method], f"{right / total:.1%}", *[""] * 4] for method, right in figures.simple.items()]
    page.table(["Method", "Right", "Proven", "Wrong proofs", "Seconds", "Queries"], rows)
    page.say("Seconds and queries are the median, with the worst in brackets.", "dim", indent=0)


def _memory(page: Page, memory: Memory) -> None:
    page.heading("With a post-mortem to go by")
    rows = [
        [
            _SITUATIONS[name],
            str(each.incidents),
            f"{each.right} ({each.right_without})",
            f"{each.proven} ({each.proven_without})",
            str(each.wrong_proofs),
            str(each.ended_by_recipe),
            f"{each.median_ratio:.0%}",
            "" if each.meet_target is None else str(each.meet_target),
        ]
        for name, each in memory.situations.items()
    ]
    page.table(["Case", "Runs", "Right", "Proven", "Wrong", "By recipe", "Queries", "On target"], rows)
    page.say(
        "Brackets hold the figure with no memory. Wrong counts wrong proofs. Queries are the median share of "
        "those with no memory. The target is a quarter (or 8) for a repeat, and half for a look-alike.",
        "dim",
        indent=0,
    )
    for each in (each for each in memory.reruns if each.overreaches):
        page.bullet(f"{each.incident}: the recipe of {each.remembered} proved what the search does not.")
