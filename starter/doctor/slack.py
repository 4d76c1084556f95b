"""Slack: the token, each channel, and a way in for presses."""

from rootcase.cases.wording import listed
from rootcase.starter.doctor.parts import Health, Setup


def slack(setup: Setup) -> Health:
    settings = setup.settings.slack
    if not settings.channel:
        return Health("off", "No card is posted.", "Set ROOTCASE_SLACK_CHANNEL and SLACK_BOT_TOKEN.")

    from rootcase.connectors.slack.client import Slack

    client = Slack(settings)
    workspace = client.workspace()
    routed = [*settings.owner_channels.values(), *settings.domain_channels.values()]
    channels = list(dict.fromkeys([settings.channel, *routed]))
    for channel in channels:
        client.check_channel(channel)
    found = f"The app is in {listed(channels)} of {workspace}."
    if settings.app_token:
        client.check_app_token(settings.app_token.get_secret_value())
    elif not settings.signing_secret:
        fix = "Set SLACK_SIGNING_SECRET, or SLACK_APP_TOKEN for Socket Mode."
        return Health("warning", f"{found} Its buttons cannot reach Rootcase.", fix)
    return Health("ok", found)
