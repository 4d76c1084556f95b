"""`rootcase eval --postgres`: compares the demo's scenarios on the two warehouses."""

import os
from collections.abc import Sequence

from rootcase.errors import UserError
from rootcase.scenarios.catalog import load_scenarios
from rootcase.scenarios.evaluation.postgres import compare
from rootcase.starter.cli.invocation import FAILING, WELL
from rootcase.starter.cli.output.streams import Output


def compared(out: Output, url: str, only: Sequence[str]) -> int:
    """Returns the exit status."""
    scenarios = load_scenarios()
    if unknown := [name for name in only if name not in scenarios]:
        raise UserError(
            f"There is no scenario named {unknown[0]!r}.", f"Choose from: {', '.join(scenarios)}."
        )
    # These describe the user's own project.
    for variable in [variable for variable in os.environ if variable.startswith(("DBT_", "ROOTCASE_"))]:
        del os.environ[variable]
    found = compare(url, [scenarios[name] for name in dict.fromkeys(only or scenarios)], out.progress)
    same = sum(each.same for each in found)
    out.answer({"same": same, "comparisons": [each.model_dump() | {"same": each.same} for each in found]})
    with out.page() as page:
        page.heading(f"The same failing checks, origins and grades in {same} of {len(found)}")
        for each in found:
            name = each.scenario + ("" if each.baseline else ", no baseline")
            sides = (
                {"": each.duckdb} if each.same else {"DuckDB: ": each.duckdb, "PostgreSQL: ": each.postgres}
            )
            for label, side in sides.items():
                failing = "" if each.same else f" ({len(side.checks)} failing)"
                page.bullet(f"{name}: {label}{'; '.join(side.causes) or 'no cause'}{failing}")
    return WELL if same == len(found) else FAILING
