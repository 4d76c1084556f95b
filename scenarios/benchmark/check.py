"""`check` of an edit to the large demo's largest mart, against that project's `dbt run` and `dbt test`."""

import shutil

from rootcase.scenarios.benchmark import Ratio, WrongAnswer
from rootcase.scenarios.benchmark.command import rootcase
from rootcase.scenarios.benchmark.workbench import Workbench
from rootcase.scenarios.catalog import DEFAULT_SCENARIO, get_scenario
from rootcase.scenarios.faults import edited
from rootcase.scenarios.injector.bench import start_history


def compare(workbench: Workbench) -> list[Ratio]:
    demo, edit = workbench.demo(workbench.large_scale), get_scenario(DEFAULT_SCENARIO).proposed
    assert edit
    folder = shutil.copytree(demo.folder, workbench.place("check") / "project")
    start_history(folder)
    found, dbt = [], demo.run_and_test.seconds
    with edited(folder, edit):
        for how in ("from the last run's artifacts", "in a fresh checkout"):
            ran = rootcase(folder, "check", demo.fresh_home())
            if len(ran.answer["would_fail"]) != 1 or ran.answer["not_replayed"]:
                raise WrongAnswer(f"`check` would fail {ran.answer['would_fail']}, and not one test.")
            figures = {"raw_rows": demo.raw_rows, "processor_seconds": ran.time.processor_seconds}
            found.append(
                Ratio(f"`check`, {how}", ran.time.seconds, "`dbt run` and `dbt test`", dbt, 0.5, figures)
            )
            shutil.rmtree(folder / "target", ignore_errors=True)
    return found
