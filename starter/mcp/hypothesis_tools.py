"""The investigator's tools, for an outside agent. A docstring here is what the agent reads.

The warehouse is open only for the length of a call, so that dbt can write to it in between.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, Field

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.models.finding import Check, Grade, Scalar
from rootcase.cases.models.investigator import Conjecture
from rootcase.errors import UserError
from rootcase.starter.actions import Actions
from rootcase.starter.mcp.case_tools import CaseId
from rootcase.starter.mcp.case_view import CauseDetail, detail
from rootcase.starter.mcp.limits import Result, masked

if TYPE_CHECKING:
    from rootcase.activities.investigator.tools import Tools

Asset = Annotated[str, Field(min_length=1, max_length=1000, description="A name or a dbt unique id.")]
NAMES = "walk_lineage lists the assets, and describe_asset their columns."


class Column(BaseModel):
    name: str
    type: str
    personal: bool = Field(description="Its values may be counted, and are never shown.")


class Described(Result):
    asset: str
    table: str | None = Field(default=None, description="Its name in `aggregate`, if it is stored.")
    columns: list[Column] = []
    parents: list[str]
    children: list[str]
    origins: dict[str, list[str]] = Field(description="The columns of sources and seeds that it reads.")
    sql: str = Field(description="The start of its compiled SQL.")


class Aggregated(Result):
    columns: list[str]
    rows: list[list[Scalar]]
    cut: bool = Field(description="Whether there are more rows.")


class Tested(Result):
    grade: Grade
    checks: list[str] = Field(default=[], description="The checks that it explains.")
    causes: list[CauseDetail] = []
    reason: str = Field(default="", description="Why it earned no grade.")


class HypothesisTools:
    def __init__(self, project: Path, options: DbtOptions) -> None:
        self._project = project
        self._options = options

    def describe_asset(self, asset: Asset) -> Described:
        """Read a model, source, seed or test: its columns, its SQL and its neighbours."""
        from rootcase.warehouse.sql.untrusted import Refused

        with _opened(Actions(self._project), self._options, NAMES) as tools:
            found = tools.lineage(asset)
            try:
                return masked(Described(**found | tools.schema(asset)))
            except Refused as reason:
                return masked(Described(**found, left_out=[f"columns: {reason}"]))

    def aggregate(
        self, sql: Annotated[str, Field(max_length=2000, description="In DuckDB's dialect.")]
    ) -> Aggregated:
        """Run one SELECT that aggregates up to 3 tables, with no subquery, CTE or window, for up to 30 rows.

        Name a source as `source_name.table`, and a model by its name. A personal column may only be
        counted, tested for NULL, or matched with another.
        """
        with _opened(Actions(self._project), self._options, f"Change the query. {NAMES}") as tools:
            return masked(Aggregated(**tools.aggregate(sql)))

    def test_hypothesis(
        self,
        case_id: CaseId,
        asset: Annotated[str, Field(min_length=1, max_length=1000, description="A source or a seed.")],
        column: Annotated[str, Field(min_length=1, max_length=500, description="The column at fault.")],
        holds: Annotated[
            str, Field(min_length=1, max_length=400, description="A SQL condition, true of each sound row.")
        ],
        repair: Annotated[
            str,
            Field(max_length=400, description="One SQL formula over the column: its true value in the rest."),
        ] = "",
    ) -> Tested:
        """Have the proof engine grade a proposed invariant against a case's checks. The case is not changed.

        The invariant must hold of healthy rows, and only says where to look. `proven` needs a repair that the
        baseline's fingerprints or a partner column confirm, and that clears the checks in a replay.
        """
        from rootcase.activities.intake.dbt_options import restored
        from rootcase.warehouse.sql.untrusted import Refused

        actions = Actions(self._project)
        case = actions.case(case_id)
        with _opened(actions, restored(case.dbt, actions.settings.project_dir), NAMES, case.checks) as tools:
            tools.schema(asset)  # A misspelt asset is an error, and not a refuted idea.
            try:
                found = tools.test_hypothesis(
                    Conjecture(asset=asset, column=column, holds=holds, repair=repair)
                )
            except Refused as reason:
                return masked(Tested(grade="unexplained", reason=str(reason)))
        causes = detail(case.model_copy(update={"causes": found.causes})).causes
        return masked(Tested(grade=found.grade, checks=found.checks, causes=causes))


@contextmanager
def _opened(
    actions: Actions, options: DbtOptions, fix: str, checks: Sequence[Check] = ()
) -> Iterator["Tools"]:
    from rootcase.activities.investigator.tools import Tools
    from rootcase.activities.privacy.guardrail import open_guarded
    from rootcase.warehouse.sql.untrusted import Refused

    store = actions.store()
    with open_guarded(actions.settings, store, options, refresh=True) as session:
        for rule in filter(None, (check.invariant for check in checks)):
            session.pii.hold_literals(rule.sql)
        try:
            yield Tools(session, store, list(checks))
        except Refused as reason:
            unknown = "Run `rootcase doctor` to see why DataHub does not answer."
            raise UserError(str(reason), fix if session.pii.known else unknown) from None
