"""Keeps dependencies from reporting on their use."""

import os

_OFF = {
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "GX_ANALYTICS_ENABLED": "false",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DO_NOT_TRACK": "1",
}


def switch_off() -> None:
    """Call this before they are imported. A variable that the user has set is left as it is."""
    for name, value in _OFF.items():
        os.environ.setdefault(name, value)
