"""Blame for a fault that reached a snapshot goes to the source that it was copied from."""

from dataclasses import replace

from rootcase.proof.hypothesis import Hypothesis, Repair
from rootcase.proof.inquiry import Inquiry


def past_snapshots(inquiry: Inquiry, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """A replay cannot pass through a snapshot, so the source's hypothesis also repairs the snapshot."""
    kept = []
    for copy in hypotheses:
        node = inquiry.project.nodes.get(copy.asset)
        above = inquiry.project.upstream(*node.parents) if node and node.kind == "snapshot" else []
        sources = [
            h for h in hypotheses if h.asset in above and h.kind == copy.kind and _feeds(inquiry, h, copy)
        ]
        if sources:
            source = max(sources, key=lambda hypothesis: hypothesis.history.strength)
            source.repairs += _joined(source.repairs, copy.repairs)
            source.probes += _joined(source.probes, copy.probes)
        else:
            kept.append(copy)
    return kept


def _feeds(inquiry: Inquiry, source: Hypothesis, copy: Hypothesis) -> bool:
    if copy.column is None or source.column is None:
        return copy.column == source.column
    lineage = inquiry.session.lineage
    derivation = lineage.of(copy.asset).columns.get(copy.column.lower())
    origins = (
        {origin for ref in derivation.copies for origin in lineage.origins(ref)} if derivation else set()
    )
    return (source.asset, source.column.lower()) in origins or (not origins and copy.column == source.column)


def _joined(at_source: list[Repair], at_snapshot: list[Repair]) -> list[Repair]:
    return [
        replace(first, undoes=f"{first.undoes}, in the snapshot too", rows={**first.rows, **second.rows})
        for first in at_source[:1]
        for second in at_snapshot
    ]
