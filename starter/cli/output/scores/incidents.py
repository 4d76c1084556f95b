"""`rootcase eval`: runs an evaluation and prints its figures."""

import os
from dataclasses import asdict

from rootcase.cases.wording import count
from rootcase.scenarios.evaluation.healthy_days import healthy_days
from rootcase.scenarios.evaluation.run import Plan, evaluate, stage
from rootcase.scenarios.evaluation.summary import Figures, Miss
from rootcase.scenarios.injector.change import Origin, Truth
from rootcase.starter.cli.output.page import Page
from rootcase.starter.cli.output.streams import Output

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


def staged(out: Output, plan: Plan) -> None:
    truths = [Truth.read(folder) for folder in stage(plan, out.progress)]
    out.answer({"staged": [truth.id for truth in truths]})
    with out.page() as page:
        valid, witnessed = sum(t.valid for t in truths), sum(t.has_witness for t in truths)
        page.heading(f"{_mix(len(truths), valid, witnessed)}, in {plan.keep}")


def injected(out: Output, plan: Plan) -> None:
    summary = evaluate(plan, out.progress)
    out.answer(summary.model_dump(mode="json"))
    short = [each for each in summary.unproven if each.truth.has_witness and not each.score.harmful_patch]
    with out.page() as page:
        for miss in (*short, *summary.misses):
            _miss(page, miss)
        page.heading("Right / proven / wrong proofs / harmful patches")
        _breakdown(page, "Kind", summary.by_kind)
        page.gap()
        _breakdown(page, "Project", summary.by_project)
        overall = summary.overall
        page.heading(_mix(overall.incidents, overall.valid, overall.with_witness))
        _overall(page, overall)


def _mix(incidents: int, valid: int, witnessed: int) -> str:
    valid_changes, faults = count(valid, "valid change"), count(witnessed, "fault")
    return f"{count(incidents, 'incident')}: {valid_changes}, {faults} with a witness"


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
    verdict = "not proven" if score.result == "right" else score.result.lower()
    style = "bold red" if score.wrong_proof or score.harmful_patch else "bold"
    page.heading(f"{truth.id}, {_SHORT[miss.method].lower()}: {verdict}", style)
    for origin, story, witness in zip(truth.origins, truth.fault, truth.witnesses, strict=True):
        names = " or ".join(f"{name}{_rows(name.rows)}" for name in origin.names)
        page.field("Valid" if truth.valid else "Truth", f"{names}: {story}.")
        page.field("Witness", witness and f"{witness}.")
    for cause in score.found:
        name = f"{Origin(asset=cause.asset, column=cause.column)}{_rows(cause.rows)}"
        page.field("Found", f"{name}: {cause.kind}, {cause.grade}. {cause.summary} {cause.caveat}".strip())
    page.field("Found", "" if score.found else "No cause.")
    for label, sentences in (
        ("Why", score.objections),
        ("Unchecked", score.unchecked),
        ("Limit", score.limits),
    ):
        for sentence in sentences:
            page.field(label, f"{sentence.rstrip('.')}.")
    page.field("Error", score.error)


def _rows(rows: int | None) -> str:
    return "" if rows is None else f" [{count(rows, 'row')}]"


def _breakdown(page: Page, title: str, groups: dict[str, Figures]) -> None:
    first = next(iter(groups.values()))
    rows = [
        [
            name,
            str(figures.incidents),
            *(
                f"{t.right} / {t.proven} / {t.wrong_proofs} / {t.harmful_patches}"
                for t in figures.engine.values()
            ),
            *map(str, figures.simple.values()),
        ]
        for name, figures in groups.items()
    ]
    page.table([title, "Incidents", *(_SHORT[method] for method in (*first.engine, *first.simple))], rows)


def _overall(page: Page, figures: Figures) -> None:
    total, tallies = figures.incidents, figures.engine.values()
    witnessed = figures.with_witness
    rows = {
        "Right origin and rows": [_share(each.right, total) for each in tallies],
        "Right origin": [_share(each.right_origin, total) for each in tallies],
        "Wrong proofs": [str(each.wrong_proofs) for each in tallies],
        "Harmful patches": [str(each.harmful_patches) for each in tallies],
        "Proven, of those with a witness": [_share(each.proven_with_witness, witnessed) for each in tallies],
        "Proven, of all": [_share(each.proven, total) for each in tallies],
        "Repair or patch not checked": [str(each.unchecked) for each in tallies],
        "Seconds": [f"{each.median_seconds:.1f} ({each.worst_seconds:.1f})" for each in tallies],
        "Queries": [f"{each.median_queries:.0f} ({each.worst_queries})" for each in tallies],
    }
    page.table(
        ["Figure", *(_NAMES[method] for method in figures.engine)],
        [[name, *row] for name, row in rows.items()],
    )
    page.say("Seconds and queries are the median, with the worst in brackets.", "dim", indent=0)
    page.gap()
    simple = [[_NAMES[method], _share(right, total)] for method, right in figures.simple.items()]
    page.table(["Simple method", "Right origin"], simple)


def _share(part: int, whole: int) -> str:
    return f"{part} ({part / whole:.1%})" if whole else "0"
