"""All that the seed decides: each incident's story, and the faults that start with it."""

import random
from dataclasses import dataclass, field

from chaos import relay

KILL_WORKER, KILL_SERVER = "worker killed", "Temporal killed"
KILL_STORE, STORE_ONE_IN = "PostgreSQL killed", 40
LOCK, LONG_LOCK = "warehouse locked", "warehouse locked past the wait"
REBUILD, SWAP = "warehouse rebuilt in place", "warehouse file replaced"
ONE_IN = {KILL_WORKER: 20, KILL_SERVER: 50, LOCK: 30, LONG_LOCK: 100, REBUILD: 12, SWAP: 12}
ONE_IN |= {f"{service} {fault}": 40 for service in ("catalog", "Slack", "GitHub") for fault in relay.BEFORE}
ONE_IN |= {
    f"{service} {fault}": 30 for service in ("catalog", "Slack", "GitHub") for fault in relay.AFTER[:2]
}
ONE_IN |= {f"{service} {relay.LATE_KILL}": 100 for service in ("catalog", "Slack", "GitHub")}
ONE_IN |= {f"LLM {fault}": 50 for fault in (*relay.BEFORE, relay.LATE_TIMEOUT)}
SLOW = {LONG_LOCK, f"catalog {relay.LATE_KILL}", f"GitHub {relay.LATE_KILL}"}
"""Left out of a run that is too short to be due one."""
ROUTES = ("Slack", "DataHub", "signal")


@dataclass
class Story:
    number: int
    lane: int
    route: str
    decision: str
    fails_again: bool
    deliveries: int
    faults: list[str] = field(default_factory=list)

    @property
    def member(self):
        """Who gives the verdict."""
        return f"U0{self.number:04}X"


def plan(seed, incidents, lanes, postgres=False):
    chance = random.Random(seed)
    stories = []
    for number in range(incidents):
        route = ROUTES[number % len(ROUTES)]
        decision = "acknowledge" if route == "Slack" or chance.random() < 0.3 else "dismiss"
        again = route == "Slack" and chance.random() < 0.4
        stories.append(Story(number, number % lanes, route, decision, again, chance.randint(1, 2)))
    for fault, one_in in (ONE_IN | ({KILL_STORE: STORE_ONE_IN} if postgres else {})).items():
        # Only a first incident of its kind asks the LLM, so its faults come early.
        among = stories[: 2 * lanes] if fault.startswith("LLM") else stories
        for _ in range(max(incidents // one_in, fault not in SLOW)):
            chance.choice(among).faults.append(fault)
    return stories
