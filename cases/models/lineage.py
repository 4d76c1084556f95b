"""What a case keeps so that it can be drawn after the project has changed."""

from typing import Literal

from rootcase.cases.models.finding import Record

Role = Literal["origin", "path", "check", "blast", "upstream"]

MAX_NODES = 500
MAX_COLUMN_EDGES = 1000


class TrackNode(Record):
    id: str
    """A dbt unique id where dbt knows the asset, else its URN. For a check, the check's id."""
    name: str
    type: str
    """`source`, `model`, `exposure`, `dataset`, `dashboard`, `mlModel` and so on. A check's is `check`."""
    role: Role
    """`path` lies between an origin and a check. `upstream` feeds a check that has no cause."""
    urn: str | None = None
    hops: int | None = None
    """From the nearest origin. None outside the blast radius."""
    columns: list[str] = []
    """Those at fault, and those that they feed."""
    owners: list[str] = []
    tags: list[str] = []


class TrackEdge(Record):
    source: str
    target: str
    lit: bool = False
    """Whether it is on the way from an origin to a failing check."""
    inferred: bool = False
    """The two are known to be connected, though maybe not directly."""


class ColumnEdge(Record):
    source: str
    source_column: str
    target: str
    target_column: str


class Track(Record):
    """Every edge runs downstream, between two of the nodes."""

    nodes: list[TrackNode] = []
    edges: list[TrackEdge] = []
    column_edges: list[ColumnEdge] = []
    left_out: int = 0
    """The farthest assets of a blast radius that is too large to keep."""
