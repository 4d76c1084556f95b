"""A case's lineage as the page draws it, from the stored case alone."""

from itertools import pairwise

from rootcase.cases.models.case import AssetContext, Case, Context
from rootcase.cases.models.lineage import MAX_NODES, Role, Track, TrackEdge, TrackNode
from rootcase.cases.wording import label


def track(case: Case) -> Track:
    """It grows as the case does: the checks first, then the causes' paths, then the blast radius."""
    context = case.context or Context()
    drawing = _Drawing(case, context)
    for check in case.checks:
        # A model that errored, or a stale source, is its own check.
        drawing.add(check.id, "check", name=check.name)
    for cause in case.causes:
        drawing.add(cause.asset, "origin").columns += [cause.column.lower()] if cause.column else []
    for cause in case.causes:
        drawing.light([cause.asset, *cause.path])
    reached = {replay.check for cause in case.causes for replay in cause.replays}
    for check in case.checks:
        for asset in check.assets:
            # A repair can change a check on one asset only by way of that asset.
            drawing.add(asset, "blast" if check.id in reached and len(check.assets) == 1 else "upstream")
            drawing.link(asset, check.id)
    # A macro or a test is no asset, so the context starts from the assets that it shapes.
    for origin in context.origins if case.causes else ():
        drawing.add(origin.id, "blast")
    for affected in context.blast_radius[:MAX_NODES]:
        drawing.add(affected.id, "blast")
    for feeding in context.upstream:
        drawing.add(feeding.id, "upstream")
    for source, target in context.edges:
        drawing.link(source, target)
    drawing.connect_the_rest()
    for cause in case.causes:
        failed = [replay.check for replay in cause.replays] or [check.id for check in case.checks]
        for check_id in failed:
            drawing.light_between(cause.asset, check_id, certain=bool(cause.replays))

    nodes = drawing.nodes
    columns = [edge for edge in context.column_edges if edge.source in nodes and edge.target in nodes]
    for edge in columns:
        nodes[edge.source].columns.append(edge.source_column)
        nodes[edge.target].columns.append(edge.target_column)
    for node in nodes.values():
        node.columns = list(dict.fromkeys(node.columns))
    return Track(
        nodes=list(nodes.values()),
        edges=list(drawing.edges.values()),
        column_edges=columns,
        left_out=sum(asset.id not in nodes for asset in context.blast_radius),
    )


class _Drawing:
    _RANKS: tuple[Role, ...] = ("upstream", "blast", "path", "check", "origin")

    def __init__(self, case: Case, context: Context) -> None:
        self.nodes: dict[str, TrackNode] = {}
        self.edges: dict[tuple[str, str], TrackEdge] = {}
        self._case, self._context = case, context
        affected = [*context.origins, *context.blast_radius]
        self._hops = {asset.id: asset.hops for asset in affected}
        self._known = {key: each for each in (*context.upstream, *affected) for key in (each.urn, each.id)}

    def id(self, asset: str) -> str:
        return self._known[asset].id if asset in self._known else asset

    def add(self, asset: str, role: Role, name: str | None = None) -> TrackNode:
        """A node that is there already keeps the role that says more."""
        key = self.id(asset)
        if key not in self.nodes:
            own_asset = any(key == check.id and key in check.assets for check in self._case.checks)
            self.nodes[key] = _node(key, role, self._known.get(key), None if own_asset else name)
            self.nodes[key].hops = self._hops.get(key)
        node = self.nodes[key]
        node.role = max(node.role, role, key=self._RANKS.index)
        return node

    def link(self, source: str, target: str, *, inferred: bool = False) -> TrackEdge | None:
        ends = self.id(source), self.id(target)
        if ends[0] == ends[1] or not all(end in self.nodes for end in ends):
            return None
        return self.edges.setdefault(ends, TrackEdge(source=ends[0], target=ends[1], inferred=inferred))

    def light(self, path: list[str]) -> None:
        for asset in path:
            self.add(asset, "path")
        for source, target in pairwise(path):
            if edge := self.link(source, target):
                edge.lit = True

    def light_between(self, origin: str, check: str, *, certain: bool) -> None:
        """A cause keeps one path, but may have failed several checks. Only a replay vouches for a gap."""
        end = self.id(check)
        if any(edge.lit and edge.target == end for edge in self.edges.values()):
            return
        paths = {self.id(origin): [self.id(origin)]}
        level = set(paths)
        while level and end not in paths:
            steps = [(s, t) for s, t in self.edges if s in level and t not in paths]
            paths |= {target: [*paths[source], target] for source, target in steps}
            level = {target for _, target in steps}
        if end in paths:
            self.light(paths[end])
        elif certain and (edge := self.link(origin, end, inferred=True)):
            edge.lit = True

    def connect_the_rest(self) -> None:
        """A case from before edges were kept knows how far each asset is, but not by which way."""
        fed = {target for _, target in self.edges}
        causes = [self.id(cause.asset) for cause in self._case.causes]
        origins = [asset.id for asset in self._context.origins]
        for node in self.nodes.values():
            if node.hops is not None and node.id not in fed and node.id not in causes:
                for start in (origins if node.hops else causes)[:1]:
                    self.link(start, node.id, inferred=node.hops != 1 or len(origins) > 1)


def _node(key: str, role: Role, known: AssetContext | None, check_name: str | None) -> TrackNode:
    if known:
        described = known.model_dump(include={"id", "name", "type", "urn", "owners", "tags"})
        return TrackNode(**described, role=role)
    if check_name:
        return TrackNode(id=key, name=check_name, type="check", role=role)
    if key.startswith("urn:li:"):
        return TrackNode(id=key, name=label(key), type=key.split(":")[2], role=role, urn=key)
    return TrackNode(id=key, name=label(key), type=key.partition(".")[0], role=role)
