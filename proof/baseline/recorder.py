"""Stores each healthy asset's record in the baseline."""

from collections.abc import Set

from rootcase.cases.models.finding import Record
from rootcase.proof.baseline import healthy_assets
from rootcase.proof.baseline.mining import mining
from rootcase.proof.baseline.mining.sample import Sample
from rootcase.proof.baseline.records import Baseline, Healthy, Seal
from rootcase.proof.baseline.survey import Survey
from rootcase.proof.code.record import record_code
from rootcase.proof.compare import lookups
from rootcase.proof.tables import fingerprints
from rootcase.proof.tables.joins import Edge
from rootcase.proof.tables.table import Table
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node, Project, Run
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.tree import all_of
from rootcase.warehouse.turns import for_each, together

MAX_DOUBTS = 3
"""So many passing runs may break a table's learned invariants before the rules are taken to be wrong."""


class Recorded(Record):
    """What one recording did."""

    assets: list[str] = []
    tables: int = 0
    """How many of the assets had their data measured."""
    invariants: int = 0
    dropped: list[str] = []
    """The statements of the learned invariants that this build broke."""
    left_out: dict[str, str] = {}
    """The assets that keep their earlier record, each with the reason."""


def record_baseline(
    session: Session, run: Run, baseline: Baseline, skip: Set[str] = frozenset(), *, trusted: bool = True
) -> Recorded:
    """Record each asset that has no failing check on or below it, and is not in `skip`.

    With `trusted`, a person has said that the warehouse is healthy. Otherwise the run has to show it.
    """
    project, warnings = session.project, session.settings.include_warnings
    assets, left_out = candidates(project, run, baseline, skip, trusted=trusted, include_warnings=warnings)
    survey = Survey(session, baseline, assets)
    if not trusted:
        left_out |= {
            a: why for a, why in healthy_assets.changed_since(survey, run).items() if a in survey.assets
        }
        survey.assets -= left_out.keys()
    doubted = [] if trusted else _doubted(survey, run, left_out)
    recorded = Recorded(left_out=left_out)

    def record(node: Node) -> Healthy | None:
        try:
            return _record(survey, node, run, recorded)
        except QueryError as error:
            recorded.left_out[node.id] = f"it could not be read: {error.message.splitlines()[0]}"
            return None

    records = [each for each in for_each(record, (n for n in survey.path if n.id in survey.assets)) if each]
    baseline.put(records + doubted)
    recorded.assets = [record.asset for record in records]
    return recorded


def candidates(
    project: Project, run: Run, baseline: Baseline, skip: Set[str], *, trusted: bool, include_warnings: bool
) -> tuple[list[str], dict[str, str]]:
    """From the artifacts alone: the assets worth measuring, and why others are not."""
    left_out = {} if trusted else healthy_assets.not_covered(project, run, baseline)
    left_out |= dict.fromkeys(skip, "an open case points to it")
    left_out |= healthy_assets.above_failures(project, run, include_warnings)
    left_out |= healthy_assets.not_real(project, run)
    assets = [node.id for node in project.nodes.values() if node.kind != "exposure" and not node.is_unit_test]
    wanted = [asset for asset in assets if asset not in left_out]
    if not trusted:
        wanted = [a for a in wanted if not ((earlier := baseline.get(a)) and earlier.has_seen(run.id))]
    return wanted, {asset: left_out[asset] for asset in assets if asset in left_out}


def _doubted(survey: Survey, run: Run, left_out: dict[str, str]) -> list[Healthy]:
    """A fault may trip no check until later, so a table that breaks its invariants keeps its record."""
    kept = []
    for table in list(survey.tables.values()):
        earlier = table.healthy
        if earlier and len(earlier.doubted) < MAX_DOUBTS:
            _, broken = mining.review(table, survey.tables, _unmatched(survey.samples[table.id]))
            if broken:
                left_out[table.id] = f"it is no longer true that {broken[0].invariant.statement}"
                kept.append(earlier.model_copy(update={"doubted": [*earlier.doubted, run.id]}))
    for record in kept:
        survey.assets.remove(record.asset)
    if kept:
        vars(survey).pop("samples", None)
        del survey.tables  # They are linked again, without these.
    return kept


def _record(survey: Survey, node: Node, run: Run, recorded: Recorded) -> Healthy | None:
    record = Healthy(asset=node.id, run_id=run.id)
    columns = survey.session.warehouse.columns(node.relation) if node.relation and not node.test else {}
    if columns is None:
        recorded.left_out[node.id] = "it is not in the warehouse"
        return None
    record.columns = columns
    record.code = record_code(survey.session, node)
    if not survey.holds_data(node):
        return record
    if (table := survey.tables.get(node.id)) is None:
        recorded.left_out[node.id] = "it could not be read"
        return None
    sample = survey.samples[node.id]
    record.profile = table.now
    together(
        lambda: setattr(record, "partitions", fingerprints.record(table)),
        lambda: setattr(record, "lookup", lookups.record(table)),
        lambda: setattr(record, "seal", _seal(table)),
        lambda: setattr(record, "unmatched", _unmatched(sample)),
    )
    standing, broken = mining.review(table, survey.tables, record.unmatched)
    record.dropped = [rule.name for rule in broken]
    earlier = table.healthy if table.is_extended and table.is_large else None
    # A rule that many rows did not bear out is not borne out by a few more.
    if earlier and earlier.unmatched.keys() == record.unmatched.keys() and not (broken or earlier.dropped):
        record.learned = standing
    else:
        record.learned = mining.mine(sample, survey.samples, record.unmatched, standing, record.dropped)
    recorded.tables += 1
    recorded.invariants += len(record.learned)
    recorded.dropped += [rule.invariant.statement for rule in broken]
    return record


def _seal(table: Table) -> Seal | None:
    earlier = table.healthy.seal if table.healthy and table.is_extended else None
    private = [field.key for field in table.fields if field.private]
    if private and table.now.rows < fingerprints.MIN_HIDDEN:
        return None
    return Seal(
        digest=table.contents.digest,
        private=private,
        opaque=[field.column for field in table.fields if field.opaque],
        measured_rows=earlier.measured_rows if earlier else table.now.rows,
    )


def _unmatched(sample: Sample) -> dict[str, int]:
    """An edge to a table that is not healthy now is not measured, and keeps its earlier count."""
    table, edges = sample.table, sample.edges
    counts = dict(table.healthy.unmatched) if table.healthy else {}

    def rows(edge: Edge) -> int:
        # Rows that had partners keep them, where both tables have only gained rows since.
        kept = table.grew_with(edge.far.table) and counts.get(edge.id) == 0
        among = table.growth.new if table.growth and kept else None
        return table.count([all_of([among, edge.unmatched])], f"unmatched rows of {table.label}")[0]

    counts |= {edge.id: number for edge, number in zip(edges, for_each(rows, edges), strict=True)}
    return counts
