"""A column that is marked as PII after its values were stored has them taken out of the store."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from pydantic import ValidationError

from rootcase.activities.delivery import notifiers
from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Scalar
from rootcase.cases.scrub import MASK, each_text
from rootcase.cases.store import Store
from rootcase.cases.store.tables import outbox
from rootcase.cases.store.tables.pii_marks import CatalogMarks, last_known, remember
from rootcase.config.settings import Settings
from rootcase.proof.baseline.mining.mining import QUOTE_VALUES
from rootcase.proof.baseline.records import APART, Healthy
from rootcase.proof.code.record import row_marks
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.lineage.tracer import Lineage
from rootcase.warehouse.privacy.masking import Pii

APPLIED = "applied to the store"
_QUOTED = re.compile(r"(?<!\w)'([^']*)'(?!\w)")
_FIGURE = re.compile(r"(?<![\w.])-?\d[\d,.:-]*(?<=\d)(?![\w%]|[\d,.]*\d| (?:failing )?rows?\b)")
_NAMING = ("id", "asset", "column", "kind", "path", "check", "assets", "warehouse", "dbt", "links", "urn")
_COPIES = ("aspects", "earlier_aspects", "changes", "outbox")
"""The tables whose `body` can repeat a case's words."""


def apply_marks(settings: Settings, store: Store, project: Project, lineage: Lineage, pii: Pii) -> None:
    marked, applied = pii.columns, last_known(store, APPLIED)
    new = {a: fresh for a, names in marked.items() if (fresh := set(names) - set(applied.columns.get(a, ())))}
    if not new and applied.known:
        return
    with store.transaction():
        for case in store.list() if new else ():
            shown = _shown(case, project, lineage, pii)
            # A store from before this was noted may have had its marks all along.
            if shown or (applied.known and not new.keys().isdisjoint(_assets(case))):
                _forget(settings, store, case, {name for names in new.values() for name in names}, shown)
        _forget_baselines(store, new)
        known = {
            a: sorted({*marked.get(a, ()), *applied.columns.get(a, ())}) for a in marked | applied.columns
        }
        remember(store, APPLIED, CatalogMarks(columns=known))
    store.database.forget_overwritten()


def _assets(case: Case) -> set[str]:
    found = {each.asset for each in case.slices} | {cause.asset for cause in case.causes}
    return found | {asset for check in case.checks for asset in check.assets}


def _shown(case: Case, project: Project, lineage: Lineage, pii: Pii) -> dict[tuple[str, int], list[Scalar]]:
    """The cells of marked columns in its samples, by check and place."""
    found, rules = {}, {check.id: check.invariant for check in case.checks}
    for each in (each for each in case.evidence if each.sample):
        rule = rules.get(each.check)
        traced = (
            lineage.of_sql(rule.sql)
            if rule
            else lineage.of(each.check)
            if each.check in project.nodes
            else None
        )
        hidden = pii.output_columns(traced, each.columns) if traced else pii.names
        for place, name in enumerate(each.columns):
            cells = [row[place] for row in each.sample if row[place] not in (None, MASK)]
            if cells and name.lower() in hidden:
                found[each.check, place] = cells
    return found


def _forget(
    settings: Settings,
    store: Store,
    case: Case,
    names: set[str],
    shown: Mapping[tuple[str, int], list[Scalar]],
) -> None:
    named = re.compile(rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, sorted(names)))})(?!\w)")
    queries = store.queries(case.id)
    values = {str(cell) for cells in shown.values() for cell in cells} | set(_values(case, named))
    pattern = _any_of(values)
    mask = partial(_masked, named, pattern)
    with store.edit(case.id) as (stored, progress):
        for found in stored.evidence:
            found.sample = [
                [MASK if (found.check, i) in shown else c for i, c in enumerate(row)] for row in found.sample
            ]
        for cause in stored.causes:
            if cause.onset and named.search(cause.onset.sql):
                cause.onset = None
            if cause.contrast and any(map(named.search, cause.contrast.columns)):
                cause.contrast = None
        remedies = stored.remedies
        for field, value in Case.model_validate(each_text(stored.model_dump(), mask, _NAMING)):
            setattr(stored, field, value)
        for remedy, before in zip(stored.remedies, remedies, strict=True):
            remedy.patch = remedy.patch if remedy.patch == before.patch else None  # It would not apply.
        progress.held = None
        if progress.filed:
            outbox.owe_incident(store, stored)
            notifiers.announce(settings, store, stored)
    for query in queries:
        query.rows, query.sql = [], _masked(named, pattern, query.sql, figures=False)
    store.put_queries(case.id, queries)
    _mask_copies(store, case, mask)


def _values(case: Case, named: re.Pattern[str]) -> Iterator[str]:
    """What its sentences quote beside one of the names."""
    texts = (
        [each.summary for each in case.causes]
        + [each.summary for each in case.changes]
        + [each.suspicion for each in case.ruled_out]
    )
    for text in filter(named.search, texts):
        yield from _QUOTED.findall(text)


def _any_of(values: set[str]) -> re.Pattern[str] | None:
    telling = sorted((each for each in values if len(each) > 2 and each != MASK), key=len, reverse=True)
    return re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, telling))})(?!\w)") if telling else None


def _masked(
    named: re.Pattern[str], values: re.Pattern[str] | None, text: str, *, figures: bool = True
) -> str:
    """A text that names such a column loses what it quotes, and its figures but for the counts of rows."""
    if " " in text and named.search(text):
        text = _QUOTED.sub(f"'{MASK}'", text)
        text = _FIGURE.sub(MASK, text) if figures else text
    return values.sub(MASK, text) if values else text


def _mask_copies(store: Store, case: Case, mask: Callable[[str], str]) -> None:
    with store.transaction() as db:
        for table in _COPIES:
            select = f"SELECT DISTINCT body FROM {table} WHERE body LIKE ?"
            for (body,) in db.execute(select, (f"%{case.id}%",)).fetchall():
                masked = json.dumps(each_text(json.loads(body), mask, _NAMING))
                db.execute(f"UPDATE {table} SET body = ? WHERE body = ?", (masked, body))


def _forget_baselines(store: Store, new: Mapping[str, set[str]]) -> None:
    """Counts and formats stay."""
    for key in store.baseline_keys():
        names = new.get(key.partition(APART)[0])
        if not (names and (body := store.get_baseline(key))):
            continue
        try:
            record = Healthy.model_validate_json(body)
        except ValidationError:
            continue  # Whatever uses it reports that.
        for stats in record.profile.fields.values() if record.profile else ():
            if stats.column.lower() in names:
                stats.low, stats.high, stats.bulk, stats.quantiles, stats.values = None, None, None, [], None
        record.seal = None
        record.partitions = [cut for cut in record.partitions if (cut.axis or "").lower() not in names]
        for part in (part for cut in record.partitions for part in cut.parts.values()):
            part.sums = {name: total for name, total in part.sums.items() if name.lower() not in names}
        record.lookup = {name: cells for name, cells in record.lookup.items() if name.lower() not in names}
        record.learned = [
            rule
            for rule in record.learned
            if rule.shape not in QUOTE_VALUES or names.isdisjoint(map(str.lower, rule.invariant.columns))
        ]
        if record.code and key.startswith("seed.") and record.code.source.text:
            record.code.rows, record.code.source.text = row_marks(record.code.source.text), ""
        store.put_baselines({key: record.model_dump_json()})
