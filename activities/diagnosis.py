"""Step 4: put the verified evidence into words."""

import time

from rootcase.activities.messages import DiagnosisStep
from rootcase.activities.step import Activities, charge, note, step
from rootcase.cases.models.case import Case, Context
from rootcase.cases.store import claim_keys
from rootcase.connectors.guard import gate
from rootcase.connectors.llm.diagnose import diagnose


class DiagnosisActivities(Activities):
    @step
    def diagnose(self, request: DiagnosisStep) -> None:
        started = time.monotonic()
        with self.store.edit(request.case_id) as (case, progress):
            # A finding that joined after the context was fetched gets a round of its own.
            revision = progress.revision if request.context_failure else progress.fetched
            if progress.diagnosed >= revision:
                return
            if request.context_failure:
                reason = f"The catalog gave no context: {request.context_failure}"
                case.context = (case.context or Context()).model_copy(update={"degraded": reason})
                note(case, "context", reason)
        allow_llm = not (request.template_only or self._is_known(case))
        diagnosis, cost = diagnose(gate.outbound(case, "llm"), self.settings.llm, allow_llm, self.store)
        with self.store.edit(case.id) as (case, progress):
            charge(case, cost, started, stage="diagnosis")
            if progress.diagnosed < revision:
                case.diagnosis, progress.diagnosed = diagnosis, revision
                author = "the template" if diagnosis.author == "template" else diagnosis.author
                note(case, "diagnosis", f"Written by {author}. {diagnosis.fallback_reason or ''}".strip())

    def _is_known(self, case: Case) -> bool:
        """A fault that memory knew, or whose invariants were promoted, needs no LLM to explain it again."""
        if case.grade == "proven" and any(recall.same_cause for recall in case.recalls):
            return True
        return any(check.kind == "assertion" for check in case.checks) or any(
            earlier.promoted for earlier in self.store.claimants(claim_keys(case))
        )
