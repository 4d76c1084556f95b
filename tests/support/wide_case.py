"""A case whose blast radius is too large to draw asset by asset."""

from rootcase.cases.models.case import Context
from support.sample_case import ORIGIN, asset, sample_case


def wide_case(size=300, **changes):
    """Three layers below the staging model: marts, reports made of those, and dashboards."""
    staging, revenue = asset("model.shop.stg_payments"), asset("model.shop.revenue", 2)
    marts = [asset(f"model.shop.mart_{n:03}", 2) for n in range(size // 6)]
    reports = [asset(f"model.shop.report_{n:03}", 3) for n in range(size // 3)]
    boards = [asset(f"exposure.shop.board_{n:03}", 4, ["finance"]) for n in range(size // 2)]
    edges = [(ORIGIN, staging.id), (staging.id, revenue.id)]
    for above, layer in (([staging], marts), (marts, reports), (reports, boards)):
        edges += [(above[n % len(above)].id, each.id) for n, each in enumerate(layer)]
    reached = [staging, revenue, *marts, *reports, *boards]
    context = Context(origins=[asset(ORIGIN, 0)], blast_radius=reached, edges=edges)
    return sample_case(context=context, **changes)
