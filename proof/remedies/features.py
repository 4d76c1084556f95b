"""What the policy sees when it scores a remedy: the cause, its checks and its asset.

Nothing here comes from the remedy's own replay, which is the reward.
"""

from rootcase.cases.case import Case
from rootcase.cases.finding import Check
from rootcase.cases.remedy import Remedy

_GENERIC_TESTS = ("unique", "not_null", "accepted_values", "relationships")


def features_of(case: Case, remedy: Remedy, *, local: bool = False) -> list[str]:
    """`local` adds the asset's id, which means nothing in another project."""
    cause = next((each for each in case.causes if each.key == remedy.cause), None)
    if cause is None:
        return ["any"]
    flags = {
        "any": True,
        "several_causes": len(case.causes) > 1,
        "several_checks": len(case.checks) > 1,
        "check_on_origin": any(cause.asset in check.assets for check in case.checks),
        "may_be_right": bool(cause.assumption),
        "one_column": cause.column is not None,
        "known_rows": cause.where is not None,
        f"cause={cause.kind}": True,
        f"grade={cause.grade}": True,
        f"origin={'catalog' if cause.asset.startswith('urn:') else cause.asset.partition('.')[0]}": True,
        f"asset={cause.asset}": local,
    }
    checks = {f"check={_sort_of(check)}" for check in case.checks}
    return sorted(checks | {name for name, present in flags.items() if present})


def _sort_of(check: Check) -> str:
    name = check.name.removeprefix("source_") if check.kind == "test" else ""
    return next((generic for generic in _GENERIC_TESTS if name.startswith(f"{generic}_")), check.kind)
