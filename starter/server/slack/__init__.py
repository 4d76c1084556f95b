"""Takes presses on Slack's cards."""
