"""`rootcase eval --investigator`: what a model adds where the engine is stuck, and what it costs."""

from pathlib import Path

from rootcase.cases.wording import count
from rootcase.config.settings import load_settings
from rootcase.scenarios.evaluation.investigator import measure
from rootcase.scenarios.evaluation.run import Plan
from rootcase.starter.cli.output.streams import Output


def investigated(out: Output, plan: Plan) -> None:
    found = measure(plan, load_settings(plan.project or Path()), out.progress)
    out.answer(found.model_dump(mode="json"))
    attempts = found.attempts
    rows = [
        [
            each.incident,
            each.method.replace("_", " "),
            each.result,
            str(each.cost.llm_calls),
            f"{each.cost.input_tokens + each.cost.output_tokens:,}",
            "no price" if each.cost.unpriced_calls else f"${each.cost.usd:.3f}",
        ]
        for each in attempts
    ]
    with out.page() as page:
        page.heading(
            f"{count(found.incidents, 'incident')}, {count(len(attempts), 'attempt')} by the investigator"
        )
        if rows:
            page.table(["Incident", "Method", "Result", "LLM calls", "Tokens", "Cost"], rows)
            page.say(
                f"{sum(each.right for each in attempts)} right, "
                f"{sum(each.proven for each in attempts)} proven, "
                f"{count(sum(each.wrong_proof for each in attempts), 'wrong proof')}."
            )
