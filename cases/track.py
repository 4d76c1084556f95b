"""What a case keeps so that it can be drawn after the project has changed."""

from typing import Literal

from rootcase.cases.finding import Record

Role = Literal["origin", "path", "check", "blast", "upstream"]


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


class Point(Record):
    x: str
    """Where the bucket starts: an ISO time, or a whole number. For a segment, its value."""
    rows: int
    faulty: int


class Onset(Record):
    """When and where a fault began, as counts of rows. A PII column is never its axis or its segment."""

    asset: str
    measure: Literal["faulty_rows", "failing_rows", "rows"] = "faulty_rows"
    """What `faulty` counts: the origin's rows at fault, or a check's failing rows. With `rows`, it is 0."""
    axis: str | None = None
    """The column that `points` lie along. None when the asset has no time and no counting id."""
    unit: Literal["hour", "day", "week", "month", "year", "id"] = "day"
    points: list[Point] = []
    """In order. An empty bucket is there too, with 0 rows."""
    began: str | None = None
    """The `x` of the bucket in which the fault began."""
    segment: str | None = None
    """The column whose values best tell faulty rows from sound ones, if one does."""
    segments: list[Point] = []
    query: str | None = None
