"""`POST /webhooks/datahub`."""

from typing import Any

TEST_EVENT = "RootcaseTestEvent_v1"


def test_envelope(nonce: str) -> dict[str, Any]:
    """An event that opens no case. `heartbeat.saw_test_event` tells when a worker has handled it."""
    return {"event_type": TEST_EVENT, "event": {"nonce": nonce}}
