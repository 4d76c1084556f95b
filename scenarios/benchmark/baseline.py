"""A first `baseline` of the large demo, against that project's own `dbt build`."""

from rootcase.scenarios.benchmark import Ratio
from rootcase.scenarios.benchmark.workbench import Workbench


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
    return [Ratio("`baseline`", ran.time.seconds, "`dbt build`", build.seconds, 1, figures)]
