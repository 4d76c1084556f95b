"""Task queues. Warehouse, LLM and outbound work each have their own, so that none holds up the others.

A queue is not part of what replay compares. So routing is the worker's choice, and any history runs under it.
"""

from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.config.worker import Queue
from rootcase.workflows import policies

_ROUTES: dict[Queue, tuple[policies.Policy, ...]] = {
    "warehouse": (
        policies.EVIDENCE,
        policies.VERIFICATION,
        policies.ACT,
        policies.PROPOSALS,
        policies.RECHECK,
        policies.LANDINGS,
        policies.LEARNING,
        policies.PATROL,
    ),
    "llm": (policies.THINK, policies.DIAGNOSIS),
    "outbound": (policies.CONTEXT, policies.WRITE_BACK, policies.RESOLUTION, policies.CARRY_OUT),
}
_QUEUE_OF = {policy.activity: queue for queue, routed in _ROUTES.items() for policy in routed}


def task_queue(settings: Settings, store: Store) -> str:
    """The main queue. A worker can serve only its own store, so each installation has its own."""
    return settings.temporal.task_queue or f"rootcase-{store.installation}"


def queue_of(activity: str) -> Queue:
    """The main queue has the workflows and the short steps, so that a verdict waits for no long one."""
    return _QUEUE_OF.get(activity, "main")


def name_of(queue: Queue, main: str) -> str:
    return main if queue == "main" else f"{main}-{queue}"
