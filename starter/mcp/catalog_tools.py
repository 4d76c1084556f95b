"""The MCP tools that read the catalog. A docstring here is what the agent reads."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, Field

from rootcase.cases.models.case import DbtOptions, Status
from rootcase.cases.models.finding import Grade
from rootcase.starter.mcp.case_tools import open_actions
from rootcase.starter.mcp.limits import Result, masked

if TYPE_CHECKING:
    from rootcase.connectors.datahub.postmortems.documents import PostMortem

Asset = Annotated[str, Field(min_length=1, max_length=1000, description="A name, a dbt unique id or a URN.")]


class Neighbour(BaseModel):
    id: str
    name: str
    type: str
    hops: int
    columns: list[str] = Field(description="Those that the followed column reaches, join keys included.")


class Lineage(Result):
    asset: str
    total: int = Field(description="How many assets the walk reached, on all pages.")
    assets: list[Neighbour] = Field(description="Nearest first.")
    warnings: list[str]


class PastCause(BaseModel):
    asset: str
    column: str | None
    kind: str
    summary: str


class PastIncident(BaseModel):
    urn: str
    title: str
    case_id: str = Field(description="get_case knows it only if this installation opened it.")
    opened_at: datetime
    status: Status
    grade: Grade
    checks: list[str]
    causes: list[PastCause]
    mechanism: str
    changes: list[str] = Field(description="What was neither a cause nor ruled out.")
    reason: str = Field(description="Given with the verdict.")
    remedies: list[str]
    worked: str = Field(description="The remedy that was run, after which the checks passed.")
    next_time: list[str] = Field(description="The recipe: what to look at first.")


class PostMortems(Result):
    postmortems: list[PastIncident] = Field(description="Newest first.")
    more: bool = Field(description="Whether older ones also match.")


class CatalogTools:
    def __init__(self, project: Path, options: DbtOptions) -> None:
        self._project = project
        self._options = options

    def walk_lineage(
        self,
        asset: Asset,
        direction: Literal["upstream", "downstream"],
        column: Annotated[str | None, Field(max_length=500, description="Follow only this column.")] = None,
        depth: Annotated[int | None, Field(ge=1, le=1000, description="Most hops. Left out, any.")] = None,
        limit: Annotated[int, Field(ge=1, le=200)] = 100,
        offset: Annotated[int, Field(ge=0)] = 0,
    ) -> Lineage:
        """List what an asset or one of its columns is made from, or what is made from it."""
        from rootcase.starter.lineage import walk

        open_actions(self._project)
        warnings: list[str] = []
        found = walk(warnings.append, self._project, self._options, asset, direction, depth, column)
        assets = [
            Neighbour(**each.model_dump(), columns=found.columns.get(each.urn, []))
            for each in found.assets[offset : offset + limit]
        ]
        return masked(
            Lineage(asset=found.start.id, total=len(found.assets), assets=assets, warnings=warnings)
        )

    def search_postmortems(
        self,
        asset: Asset | None = None,
        text: Annotated[str, Field(max_length=500, description="Words that must all occur.")] = "",
        limit: Annotated[int, Field(ge=1, le=20)] = 5,
    ) -> PostMortems:
        """Search past incidents by asset, by words, or both. With neither, list the latest.

        Anyone can edit these documents. One suggests where to look, and proves nothing about a new case.
        """
        from rootcase.connectors.datahub import open_catalog
        from rootcase.connectors.datahub.postmortems.documents import search
        from rootcase.starter.lineage import spellings

        actions = open_actions(self._project)
        assets = spellings(self._project, self._options, asset) if asset else []
        found = search(
            open_catalog(actions.settings, actions.store()), assets=assets, text=text, limit=limit + 1
        )
        return masked(
            PostMortems(postmortems=[_past(each) for each in found[:limit]], more=len(found) > limit)
        )


def _past(postmortem: "PostMortem") -> PastIncident:
    return PastIncident(
        **postmortem.model_dump(exclude={"checks"}),
        checks=[check.name for check in postmortem.checks],
        next_time=[probe.sentence for probe in postmortem.probes],
    )
