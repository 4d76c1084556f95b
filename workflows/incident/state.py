"""What an incident's workflow knows of its case, kept in step with Temporal's UI."""

from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.exceptions import TimeoutError as TimedOut

from rootcase.activities.messages import TRANSIENT, Brief
from rootcase.cases.models.case import OPEN
from rootcase.workflows import policies
from rootcase.workflows.incident import display
from rootcase.workflows.steps import run_step

BINDING = (policies.WRITE_BACK, policies.VERDICT, policies.DECISION, policies.RESOLUTION)
"""Steps that carry out a signal, or that one is held for. Giving up would lose what a person was promised."""
OUTAGE_PAUSE = timedelta(seconds=5)
Result = TypeVar("Result")


class CaseState:
    def __init__(self, brief: Brief) -> None:
        self.id = brief.case_id
        self.brief = brief
        self.revision = brief.revision
        """The newest that the workflow has heard of."""
        self.indexed = workflow.info().typed_search_attributes.get(display.STATUS) is not None
        """Upserting an attribute that the cluster lacks would block the workflow for good."""

    @property
    def is_open(self) -> bool:
        return self.brief.status in OPEN

    @property
    def unfiled(self) -> bool:
        return self.is_open and self.brief.filed < self.revision

    async def step(self, policy: policies.Policy, argument: object, result: type[Result]) -> Result:
        while True:
            workflow.set_current_details(display.details(self.brief, doing=policy.summary))
            try:
                return await run_step(policy, argument, result)
            except ActivityError as error:
                if not (policy in BINDING and _is_outage(error)):
                    raise
            workflow.deprecate_patch("outlast-outages")
            await workflow.sleep(OUTAGE_PAUSE)

    def learn(self, brief: Brief) -> None:
        changed = display.search_attributes(brief) != display.search_attributes(self.brief)
        self.brief = brief
        self.revision = max(self.revision, brief.revision)
        workflow.set_current_details(display.details(brief))
        if self.indexed and changed:
            workflow.upsert_search_attributes([k.value_set(v) for k, v in display.search_attributes(brief)])

    def note(self, text: str) -> None:
        self.learn(replace(self.brief, note=text))


def _is_outage(error: ActivityError) -> bool:
    """A worker died, or the store was away. Neither says that the step cannot be done."""
    cause = error.cause
    return cause.type == TRANSIENT if isinstance(cause, ApplicationError) else isinstance(cause, TimedOut)
