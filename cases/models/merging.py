"""What several findings about the same checks measured, with nothing said twice."""

from collections.abc import Collection, Iterable

from rootcase.cases.models.finding import Finding, Observed, Slice


def slices_of(findings: Iterable[Finding], checks: Collection[str]) -> list[Slice]:
    """One for each of these checks and each asset. A later finding's replaces an earlier one's."""
    slices = (each for found in findings for each in found.slices if each.check in checks)
    return list({(each.check, each.asset): each for each in slices}.values())


def changes_of(findings: Iterable[Finding]) -> list[Observed]:
    changes = (each for found in findings for each in found.changes)
    return list({(each.asset, each.column, each.summary): each for each in changes}.values())
