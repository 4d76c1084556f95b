"""`investigate` on ten times the history and the same failure: its time, and its memory under a cap."""

from rootcase.config.settings import FILE_NAME
from rootcase.scenarios.benchmark import Ratio, WrongAnswer
from rootcase.scenarios.benchmark.command import Ran
from rootcase.scenarios.benchmark.workbench import LONG_HISTORY, Demo, Workbench

CAP_MB = 512
FLAT = 1.25
"""Python's peak may grow by this factor, and still count as flat."""


def compare(workbench: Workbench) -> list[Ratio]:
    small, large = workbench.demo(workbench.small_scale), workbench.demo(workbench.small_scale, LONG_HISTORY)
    before, after = small.investigated.ran, large.investigated.ran
    sooner, later = (each.investigated.phases["seconds_to_finding"] for each in (small, large))
    what, against = "`investigate` to its finding, on ten times the history", "a tenth of it"
    try:
        small_capped, large_capped = _capped(small), _capped(large)
    except WrongAnswer:
        failed = {f"the cause is still proven with DuckDB capped at {CAP_MB} MB": False}
        return [Ratio(what, later, against, sooner, 1.5, limits=failed)]
    # The process is all that can be measured from outside. What it takes on few rows is not DuckDB's doing.
    growth = large_capped.process_mb - small_capped.process_mb
    figures = {
        "raw_rows": large.raw_rows,
        "fewer_raw_rows": small.raw_rows,
        "seconds_to_exit": round(after.time.seconds, 2),
        "seconds_to_exit_on_fewer": round(before.time.seconds, 2),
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
    return [Ratio(what, later, against, sooner, 1.5, figures, limits)]


def _capped(demo: Demo) -> Ran:
    settings = demo.folder / FILE_NAME
    settings.write_text(f'[warehouse]\nmemory_limit = "{CAP_MB}MiB"\n', encoding="utf-8")
    try:
        return demo.investigate(traced=True).ran
    finally:
        settings.unlink()
