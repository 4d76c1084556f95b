"""The guardrail: the one gate that every outbound write passes."""
