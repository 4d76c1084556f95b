"""`investigate` on the demo with ten times the models, none of the new ones on the failing path."""

import json
from pathlib import Path

from rootcase.scenarios.benchmark import Ratio
from rootcase.scenarios.benchmark.workbench import Workbench

TIMES = 10
CHAIN = 6
"""So many of the added models read one another in a line."""

_FIRST = """select items.check_item_id, items.menu_item_id, items.quantity, items.line_amount
from {{{{ ref('stg_check_items') }}}} as items
where items.check_item_id % 50 = {number}
"""
_NEXT = """with totals as (
    select menu_item_id, avg(line_amount) as usual from {{{{ ref('stg_check_items') }}}} group by 1
)
select lines.check_item_id, lines.menu_item_id, lines.quantity,
    case when lines.line_amount > {number} * totals.usual then totals.usual else lines.line_amount end
        as line_amount
from {{{{ ref('{parent}') }}}} as lines
join totals on totals.menu_item_id = lines.menu_item_id
"""


def compare(workbench: Workbench) -> list[Ratio]:
    plain, wide = workbench.demo(), workbench.build(1, add_models)
    (before, phases_before), (after, phases) = plain.investigated, wide.investigated
    figures = {
        "models": _models(wide.folder),
        "fewer_models": _models(plain.folder),
        "seconds_to_filed": phases["seconds_to_filed"],
        "seconds_to_filed_on_fewer": phases_before["seconds_to_filed"],
        "processor_seconds": after.time.processor_seconds,
        "processor_seconds_on_fewer": before.time.processor_seconds,
    }
    what = "`investigate` with ten times the models"
    return [Ratio(what, after.time.seconds, "the demo as it is", before.time.seconds, 1.5, figures)]


def add_models(project: Path) -> None:
    """The last of each line has a test, which passes."""
    added, folder = (TIMES - 1) * _models(project), project / "models" / "added"
    folder.mkdir()
    tested = []
    for number in range(added):
        line, place = divmod(number, CHAIN)
        sql = (
            _NEXT.format(number=place + 1, parent=f"added_{number - 1}")
            if place
            else _FIRST.format(number=line)
        )
        (folder / f"added_{number}.sql").write_text(sql, encoding="utf-8")
        if place == CHAIN - 1:
            column = {"name": "check_item_id", "data_tests": ["not_null"]}
            tested.append({"name": f"added_{number}", "columns": [column]})
    (folder / "added.yml").write_text(json.dumps({"version": 2, "models": tested}), encoding="utf-8")


def _models(project: Path) -> int:
    return len(list((project / "models").rglob("*.sql")))
