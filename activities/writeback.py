"""Step 6: file the incident in the catalog."""

import time
from urllib.parse import quote

from temporalio import activity

from rootcase.activities.delivery import notifiers
from rootcase.activities.delivery.catalog import deliver
from rootcase.activities.messages import Brief, Step
from rootcase.activities.step import Activities, charge, note, step
from rootcase.cases.models.audit import record
from rootcase.cases.models.case import Cost
from rootcase.cases.store import Store
from rootcase.cases.store.tables import outbox
from rootcase.config.settings import Settings


class WriteBackActivities(Activities):
    def __init__(self, settings: Settings, store: Store, ui_url: str | None) -> None:
        super().__init__(settings, store)
        self.ui_url = ui_url

    @step
    def write_back(self, request: Step) -> Brief:
        started = time.monotonic()
        case, progress = self.store.load(request.case_id)
        if progress.filed >= progress.diagnosed:
            return Brief.of(case, progress)

        revision = progress.diagnosed
        with self.store.edit(case.id) as (case, progress):
            if case.status == "investigating":
                case.status = "awaiting_verdict"
                progress.nudges = self._nudges()
            if request.failure:
                case.remedies, progress.proposed = [], revision
                record(case, "propose", "failed", detail=request.failure)
            progress.run_url = self._run_url() or progress.run_url
            unreachable = case.context.degraded if case.context and progress.fetched < revision else None
            outbox.owe_incident(self.store, case, unreachable)
        updating = case.incident_urn is not None
        deliver(self.settings, self.store)
        with self.store.edit(case.id) as (case, progress):
            if reason := case.pending.get(outbox.CATALOG):
                note(case, "write-back", f"Pending, and will be retried. {reason}")
            elif updating:
                note(case, "write-back", "Updated the incident in the catalog.")
            notifiers.announce(self.settings, self.store, case)
            progress.filed = max(progress.filed, revision)
            charge(case, Cost(), started, stage="write-back")
        return Brief.of(case, progress)

    def _nudges(self) -> dict[str, float]:
        slack = self.settings.slack
        after = {"remind": slack.remind_after_seconds, "escalate": slack.escalate_after_seconds}
        return {level: time.time() + seconds for level, seconds in after.items() if slack.channel and seconds}

    def _run_url(self) -> str | None:
        info = activity.info()
        path = f"namespaces/{quote(info.namespace)}/workflows/{quote(info.workflow_id or '')}"
        return f"{self.ui_url}/{path}" if self.ui_url else None
