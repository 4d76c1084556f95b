"""Everything that reading one project takes, wired together."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store
from rootcase.cases.store.tables.pii_marks import CatalogMarks
from rootcase.config.settings import Settings
from rootcase.warehouse.connection import Warehouse
from rootcase.warehouse.dbt.config import flag
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import Target, load_target
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.properties import with_present_marks
from rootcase.warehouse.drivers.change_stamp import stamp
from rootcase.warehouse.lanes import Visit
from rootcase.warehouse.lineage.tracer import Lineage
from rootcase.warehouse.privacy.masking import Pii


@dataclass(frozen=True)
class Session:
    settings: Settings
    project: Project
    target: Target
    warehouse: Warehouse
    lineage: Lineage
    pii: Pii
    state: Path | None = None
    """An earlier manifest.json, or its folder."""
    stamp: str = ""
    """Sessions with the same stamp read the same data. Empty says nothing."""
    store: Store | None = None
    """Its baseline spares reading again the rows that are as they were."""
    judged: dict[Any, Any] = field(default_factory=dict)
    """Which tables' and columns' values may leave the warehouse, as far as that has been asked."""

    def on(self, project: Project, marks: CatalogMarks) -> "Session":
        """Another version of the project, over the same open warehouse."""
        lineage, tags = Lineage(project, self.warehouse.columns), self.settings.pii.tags
        pii = Pii(with_present_marks(project, tags), lineage, tags, marks)
        return replace(self, project=project, lineage=lineage, pii=pii, judged={})


@contextmanager
def open_session(
    settings: Settings,
    options: DbtOptions,
    on_query: Callable[[], None] | None = None,
    env: Mapping[str, str] = os.environ,
    marks: Callable[[Project], CatalogMarks] | None = None,
    visit: Visit | None = None,
    store: Store | None = None,
    project: Project | None = None,
) -> Iterator[Session]:
    """Open the warehouse with masking in place. `on_query` is also called while a lock is waited for.

    `marks` is asked before the warehouse is opened, so that a slow catalog cannot block dbt.
    """
    project = project or load_project(settings.project_dir, options, env)
    target = load_target(project, options, env)
    given = flag("state", options, env)
    state = project.root / Path(given).expanduser() if given else None
    in_catalog = marks(project) if marks else None
    marked = with_present_marks(project, settings.pii.tags)
    before = stamp(project, target)
    with Warehouse(target, settings.warehouse, on_query, visit or Visit.of(settings, "project")) as warehouse:
        # A file that changed while it was being opened may have been read in either state.
        opened = before if before == stamp(project, target) else ""
        lineage = Lineage(project, warehouse.columns)
        pii = Pii(marked, lineage, settings.pii.tags, in_catalog)
        warehouse.mask = pii
        yield Session(settings, project, target, warehouse, lineage, pii, state, opened, store)
