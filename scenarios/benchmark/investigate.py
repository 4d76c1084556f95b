"""A cold `investigate` on the large demo, against that project's own `dbt build`."""

from rootcase.scenarios.benchmark import Ratio
from rootcase.scenarios.benchmark.workbench import Workbench


def compare(workbench: Workbench) -> list[Ratio]:
    demo = workbench.demo(workbench.large_scale)
    (ran, phases), build = demo.investigated, demo.green_build
    figures = {
        "raw_rows": demo.raw_rows,
        **phases,
        "processor_seconds": ran.time.processor_seconds,
        "dbt_processor_seconds": build.processor_seconds,
    }
    return [Ratio("`investigate`, cold", ran.time.seconds, "`dbt build`", build.seconds, 0.5, figures)]
