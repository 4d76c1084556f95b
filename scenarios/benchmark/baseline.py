"""A first `baseline` of the large demo, and another after a day of new rows, against `dbt build`."""

from rootcase.scenarios.benchmark import Ratio, WrongAnswer
from rootcase.scenarios.benchmark.workbench import Workbench
from rootcase.warehouse.demo.generator import HISTORY


def compare(workbench: Workbench) -> list[Ratio]:
    demo = workbench.demo(workbench.large_scale)
    ran, build = demo.baseline, demo.green_build
    figures = {
        "raw_rows": demo.raw_rows,
        "tables": ran.answer["tables"],
        "invariants": ran.answer["invariants"],
        "processor_seconds": ran.time.processor_seconds,
        "dbt_processor_seconds": build.processor_seconds,
    }
    if not demo.renewed or demo.renewed.answer["invariants"] != ran.answer["invariants"]:
        raise WrongAnswer("A day of healthy rows changed what the baseline had learned.")
    again, share = demo.renewed.time, {"percent_new": round(100 / len(HISTORY), 1)}
    return [
        Ratio("a first `baseline`", ran.time.seconds, "`dbt build`", build.seconds, 1, figures),
        Ratio("`baseline` after new rows", again.seconds, "`dbt build`", build.seconds, 0.1, share),
    ]
