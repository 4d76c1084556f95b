"""Each event as JSON, with the headers of the Standard Webhooks specification."""

import base64
import hmac
import time

from rootcase.config.alerts import AlertSettings, Target
from rootcase.connectors.alerts.alert import Alert
from rootcase.connectors.alerts.posting import encode, post


def send(settings: AlertSettings, target: Target, alert: Alert) -> None:
    body = encode({"event": alert.event, "incident": alert.incident()})
    delivery, at = f"{alert.key}-{alert.event}", str(int(time.time()))
    headers = {"webhook-id": delivery, "webhook-timestamp": at}
    if key := settings.signing_key:
        digest = hmac.digest(key, f"{delivery}.{at}.".encode() + body, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
    fix = "Check the URL, and that the receiver has the same ROOTCASE_ALERT_SECRET."
    post(target, target.reveal(), body, settings.timeout_seconds, fix, headers)
