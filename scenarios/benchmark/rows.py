"""`investigate` on ten times the rows: its time, Python's memory, and DuckDB's under a cap."""

from rootcase.config.settings import FILE_NAME
from rootcase.scenarios.benchmark import Ratio, WrongAnswer
from rootcase.scenarios.benchmark.command import Ran
from rootcase.scenarios.benchmark.workbench import Demo, Workbench

CAP_MB = 512
FLAT = 1.25
"""Python's peak may grow by this factor, and still count as flat."""


def compare(workbench: Workbench) -> list[Ratio]:
    small, large = workbench.demo(workbench.small_scale), workbench.demo(workbench.large_scale)
    before, after = small.investigated.ran, large.investigated.ran
    what, against = "`investigate` on ten times the rows", "a tenth of them"
    try:
        small_capped, large_capped = _capped(small), _capped(large)
    except WrongAnswer:
        failed = {f"the cause is still proven with DuckDB capped at {CAP_MB} MB": False}
        return [Ratio(what, after.time.seconds, against, before.time.seconds, 10, limits=failed)]
    # The process is all that can be measured from outside. What it takes on few rows is not DuckDB's doing.
    growth = large_capped.process_mb - small_capped.process_mb
    figures = {
        "raw_rows": large.raw_rows,
        "fewer_raw_rows": small.raw_rows,
        "processor_seconds": after.time.processor_seconds,
        "processor_seconds_on_fewer": before.time.processor_seconds,
        "python_peak_mb": large_capped.python_mb,
        "python_peak_mb_on_fewer": small_capped.python_mb,
        "duckdb_cap_mb": CAP_MB,
        "capped_process_peak_mb": large_capped.process_mb,
        "capped_process_peak_mb_on_fewer": small_capped.process_mb,
        "uncapped_process_peak_mb": after.process_mb,
    }
    limits = {
        "Python's memory stays flat": large_capped.python_mb <= FLAT * small_capped.python_mb,
        "Python's memory stays under 1 GB": large_capped.python_mb < 1024,
    }
    if large_capped.process_mb:
        limits["the process grows by no more than DuckDB's cap"] = growth <= CAP_MB
    return [Ratio(what, after.time.seconds, against, before.time.seconds, 10, figures, limits)]


def _capped(demo: Demo) -> Ran:
    settings = demo.folder / FILE_NAME
    settings.write_text(f'[warehouse]\nmemory_limit = "{CAP_MB}MiB"\n', encoding="utf-8")
    try:
        return demo.investigate(traced=True).ran
    finally:
        settings.unlink()
