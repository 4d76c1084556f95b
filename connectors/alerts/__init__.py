"""The webhook, PagerDuty and Teams: one module each, with `send(settings, target, alert)`."""
