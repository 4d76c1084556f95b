"""Plans what can be done about a cause, and tests each patch in a replay."""
