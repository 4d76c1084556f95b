"""How long each activity may take, and how often it is tried."""

from dataclasses import dataclass
from datetime import timedelta

HEARTBEAT_TIMEOUT = timedelta(seconds=10)
"""How long a killed worker holds up its activity."""


@dataclass(frozen=True)
class Policy:
    activity: str
    summary: str
    timeout: timedelta
    """For one attempt."""
    attempts: int
    deadline: timedelta | None = None
    """For all attempts together."""


_MINUTE = timedelta(minutes=1)

EVIDENCE = Policy("collect_evidence", "Collect the failing rows", 30 * _MINUTE, attempts=3)
VERIFICATION = Policy("verify_invariants", "Test invariants and replay repairs", 60 * _MINUTE, attempts=3)
THINK = Policy("investigator_think", "Ask the model for its next step", 10 * _MINUTE, attempts=3)
ACT = Policy("investigator_act", "Make the model's call", 30 * _MINUTE, attempts=3)
CLAIM = Policy("claim_held", "Claim what the investigator found", _MINUTE, attempts=5)
CONTEXT = Policy("fetch_context", "Fetch blast radius and owners", _MINUTE, attempts=3, deadline=2 * _MINUTE)
DIAGNOSIS = Policy("diagnose", "Write the diagnosis", 10 * _MINUTE, attempts=3)
PROPOSALS = Policy("propose", "Plan remedies and proposals", 10 * _MINUTE, attempts=2, deadline=10 * _MINUTE)
WRITE_BACK = Policy("write_back", "File the incident in the catalog", 5 * _MINUTE, attempts=7)

UNEXPLAINED = Policy("leave_unexplained", "Record that the search failed", _MINUTE, attempts=5)
DISCARD = Policy("discard_case", "Discard the unfinished case", _MINUTE, attempts=5)
VERDICT = Policy("apply_verdict", "Apply the verdict", 5 * _MINUTE, attempts=5)
RESOLUTION = Policy("resolve_case", "Resolve the incident", 5 * _MINUTE, attempts=5)
NUDGE = Policy("nudge", "Remind, or escalate", _MINUTE, attempts=5)
DECISION = Policy("decide", "Record the decision on a proposal", _MINUTE, attempts=8)
# Longer than any remedy's own limit. A second attempt never runs a remedy again.
CARRY_OUT = Policy("carry_out", "Carry out an approved proposal", 370 * _MINUTE, attempts=5)
RECHECK = Policy("recheck", "Run the checks again", 30 * _MINUTE, attempts=3)

# The inbox's. An event that was accepted is never given up, and zero attempts means no limit.
EVENTS = Policy("take_events", "Turn DataHub's events into cases", 30 * _MINUTE, attempts=0)
ORDERS = Policy("send_orders", "Start and signal the incidents' workflows", 5 * _MINUTE, attempts=0)
LANDINGS = Policy("take_landings", "Check the data that has landed", 180 * _MINUTE, attempts=0)
LEARNING = Policy("learn_from_run", "Update the baseline", 30 * _MINUTE, attempts=1)

# The delivery's. A command waits for the first, so that one hiccup does not leave a write pending.
SEND = Policy("deliver", "Send what is owed", 60 * _MINUTE, attempts=3)
RESEND = Policy("deliver", "Send what is left, until it is taken", 60 * _MINUTE, attempts=0)

# The patrol's. A pass that fails is left to the next one.
PATROL = Policy("patrol", "Run the detectors", 60 * _MINUTE, attempts=2)
PATROL_ORDERS = Policy("patrol_orders", "Read what the incidents must be told", 5 * _MINUTE, attempts=5)
