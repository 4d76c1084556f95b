"""A cold `investigate` to its printed finding, against that project's own `dbt run` and `dbt test`."""

from rootcase.scenarios.benchmark import Ratio
from rootcase.scenarios.benchmark.workbench import Workbench


def compare(workbench: Workbench) -> list[Ratio]:
    projects = {
        "the large demo": (workbench.demo(workbench.large_scale), 0.25),
        "the demo": (workbench.demo(), 0.4),
        "a package of macro-heavy models": (workbench.package(), 0.4),
    }
    found = []
    for name, (project, target) in projects.items():
        (ran, phases), dbt = project.investigated, project.run_and_test
        figures = {
            "raw_rows": project.raw_rows,
            **phases,
            "processor_seconds": ran.time.processor_seconds,
            "dbt_processor_seconds": dbt.processor_seconds,
        }
        what = f"a cold `investigate` of {name}, to its finding"
        found.append(
            Ratio(
                what, phases["seconds_to_finding"], "`dbt run` and `dbt test`", dbt.seconds, target, figures
            )
        )
    return found
