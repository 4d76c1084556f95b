"""The guardrail's part in a case: marks before any query, and a refusal before a write-up is filed."""

import contextvars
import logging
import re
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from temporalio import activity

from rootcase.activities import threads
from rootcase.activities.intake.dbt_options import restored
from rootcase.activities.privacy.late_marks import apply_marks
from rootcase.cases.models import audit
from rootcase.cases.models.case import OPEN, Case, DbtOptions, now
from rootcase.cases.models.finding import Finding
from rootcase.cases.models.proposal import Proposal, proposal_id
from rootcase.cases.models.refusal import Refusal
from rootcase.cases.models.remedy import Remedy
from rootcase.cases.scrub import MASK, each_text, scrub
from rootcase.cases.store import Store
from rootcase.cases.store.tables.pii_marks import CatalogMarks, embedded_may_mark, last_known, remember
from rootcase.cases.wording import label
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import Catalog, open_catalog
from rootcase.connectors.guard import gate
from rootcase.errors import TransientError, UserError
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.properties import with_present_marks
from rootcase.warehouse.lanes import Visit
from rootcase.warehouse.lineage.tracer import Lineage
from rootcase.warehouse.privacy.marks import whole_marks_in_dbt
from rootcase.warehouse.privacy.masking import Pii
from rootcase.warehouse.session import Session, open_session

UNKNOWN_MARKS = "The catalog's PII marks have never been read"
_QUOTED = re.compile(r"(?<!\w)'.*?'(?![\w'])", re.DOTALL)
_QUOTING = (
    *("summary", "next_step", "where", "witness", "assumption", "repair", "repair_sql", "caveat"),
    *("suspicion", "reason"),
)

logger = logging.getLogger(__name__)


@contextmanager
def open_guarded(
    settings: Settings, store: Store, options: DbtOptions, *, refresh: bool = False, case: Case | None = None
) -> Iterator[Session]:
    """A session that also masks what the catalog marks. `refresh` asks a server for its marks again."""
    marks = partial(catalog_marks, settings, store, refresh=refresh)
    visit = _visit(settings, case) if case else None
    with open_session(settings, options, marks=marks, visit=visit, store=store) as session:
        apply_marks(settings, store, session.project, session.lineage, session.pii)
        yield session


def _visit(settings: Settings, case: Case) -> Visit:
    visit = Visit.of(settings, case.id)
    context = contextvars.copy_context()  # Other threads ask, several at once, and have none of their own.
    cancelled = (lambda: context.copy().run(activity.is_cancelled)) if activity.in_activity() else bool
    left = visit.allowance - case.cost.warehouse_bytes
    return replace(visit, allowance=left, shared=True, cancelled=cancelled)


def follow_marks(settings: Settings, store: Store) -> None:
    """Applies the project's present marks to the store, without the warehouse."""
    options = next((case.dbt for case in store.list(limit=1)), DbtOptions())
    project = load_project(settings.project_dir, restored(options, settings.project_dir))
    lineage = Lineage(project, lambda _: None)
    pii = Pii(with_present_marks(project, settings.pii.tags), lineage, settings.pii.tags)
    apply_marks(settings, store, project, lineage, pii)


def marks_key(settings: Settings) -> str:
    """One catalog's marks say nothing of another's."""
    return f"{settings.catalog.url or 'embedded'} {settings.catalog.env}"


def catalog_marks(settings: Settings, store: Store, project: Project, *, refresh: bool) -> CatalogMarks:
    key = marks_key(settings)
    if not settings.catalog.url:
        marks = _read(settings, store, project) if embedded_may_mark(store) else CatalogMarks()
        remember(store, key, marks)
        return marks
    if refresh:
        # An answer that comes too late is still kept for the next time.
        reading = threads.start(lambda: remember(store, key, _read(settings, store, project)))
        try:
            if wait([reading], settings.catalog.wait_seconds).done:
                reading.result()
        except (UserError, TransientError) as error:
            logger.info("The catalog's PII marks were not read. %s", error)
    return last_known(store, key)


def _read(settings: Settings, store: Store, project: Project) -> CatalogMarks:
    from rootcase.connectors.datahub.pii import read_marks

    return read_marks(open_catalog(settings, store), project, settings.pii.tags)


def storable(finding: Finding, session: Session) -> Finding:
    """The engine's finding as a case may keep it. Invariants stay whole, since they are run."""
    fields = each_text(finding.model_dump(), scrub, spared=("invariants", "author", "history"))
    for cause in fields["causes"]:
        if not cause["change"]:  # A change's history names its author.
            cause["history"] = _unquoted(session)(scrub(cause["history"]))
    for entry in fields["causes"] + fields["changes"] + fields["ruled_out"]:
        entry.update({key: each_text(entry[key], _unquoted(session)) for key in _QUOTING if key in entry})
    if not session.pii.known:
        fields["limits"].append(f"{UNKNOWN_MARKS}, so this case keeps no sample values.")
    return Finding.model_validate(fields)


def with_masked_effects(remedies: list[Remedy], session: Session) -> list[Remedy]:
    """An effect is measured in the warehouse, and so can quote it."""
    unquoted = _unquoted(session)
    return [
        remedy.model_copy(update={"effects": [unquoted(scrub(effect)) for effect in remedy.effects]})
        for remedy in remedies
    ]


def _unquoted(session: Session) -> Callable[[str], str]:
    return str if session.pii.known else partial(_QUOTED.sub, f"'{MASK}'")


def clear_for_catalog(
    settings: Settings, store: Store, catalog: Catalog, project: Project | None, case: Case
) -> gate.Cleared:
    """Store a refusal for each origin that is marked as a whole, then pass the case through the gate."""
    from rootcase.connectors.datahub.pii import whole_marks

    unrefused = set(case.places) - {refusal.asset for refusal in case.refusals}
    marked = whole_marks(catalog, project, unrefused, settings.pii.tags)
    for asset in unrefused.intersection(project.nodes if project else ()):
        if project and (tags := whole_marks_in_dbt(project.nodes[asset], settings.pii.tags)):
            marked[asset] = sorted({*marked.get(asset, ()), *tags})
    if marked:
        with store.edit(case.id) as (latest, _):
            for asset, tags in sorted(marked.items()):
                _refuse(latest, asset, tags)
        case = case.model_copy(update={"refusals": latest.refusals, "proposals": latest.proposals})
    return gate.outbound(case, "catalog")


def _refuse(case: Case, asset: str, tags: list[str]) -> None:
    if any(refusal.asset == asset for refusal in case.refusals):
        return
    reason = f"{label(asset)} is marked {', '.join(tags)} as a whole."
    case.refusals.append(Refusal(asset=asset, tags=tags, reason=reason, at=now()))
    audit.record(case, "file the write-up in the catalog", "refused", detail=reason)
    if case.status in OPEN:
        summary = f"File a redacted write-up on {label(asset)}: names and counts, and no values."
        release = proposal_id(case.id, "release", asset, "")
        case.proposals.append(Proposal(id=release, kind="release", summary=summary, subject=asset))
