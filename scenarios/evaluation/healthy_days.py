"""False alarms on the demo, whose generator can go on producing healthy days."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rootcase.scenarios.evaluation.false_alarms import Quiet, measure_quiet
from rootcase.scenarios.stage import prepare
from rootcase.warehouse.demo import generator
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE


def healthy_days(days: int) -> Quiet:
    with TemporaryDirectory(prefix="rootcase-eval-") as scratch:
        folder = Path(scratch, "demo")
        prepare(folder)
        return measure_quiet(folder, lambda at: generator.load_next(at / WAREHOUSE_FILE, 1), days=days)
