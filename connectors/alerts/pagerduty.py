"""PagerDuty's Events API v2. A case is one alert, since all of its events have one `dedup_key`."""

from rootcase.cases.wording import clip, label
from rootcase.config.alerts import AlertSettings, Target
from rootcase.connectors.alerts.alert import Alert, Json
from rootcase.connectors.alerts.posting import encode, post

MAX_SUMMARY = 1024
MAX_SOURCE = 255
_ACTIONS = {"opened": "trigger", "acknowledged": "acknowledge", "dismissed": "resolve", "resolved": "resolve"}
_SEVERITIES = {"low": "info", "medium": "warning", "high": "error", "critical": "critical"}


def send(settings: AlertSettings, target: Target, alert: Alert) -> None:
    event = {"routing_key": target.reveal(), "event_action": _ACTIONS[alert.event], "dedup_key": alert.key}
    body = encode(event | _trigger(alert) if alert.event == "opened" else event)
    fix = (
        "Check that the key is that of an Events API v2 integration, in the region of `alerts.pagerduty_url`."
    )
    post(target, f"{settings.pagerduty_url}/v2/enqueue", body, settings.timeout_seconds, fix)


def _trigger(alert: Alert) -> Json:
    case, incident = alert.case, alert.incident()
    assets = case.places
    return {
        "client": "Rootcase",
        "client_url": alert.url,
        "links": [{"href": alert.url, "text": f"Case {case.id}"}],
        "payload": {
            "summary": clip(incident["title"], MAX_SUMMARY),
            "source": clip(label(assets[0]), MAX_SOURCE) if assets else "rootcase",
            "severity": _SEVERITIES[alert.severity],
            "timestamp": incident["opened_at"],
            "custom_details": incident,
        },
    }
