"""The Temporal server that Rootcase starts when none is configured."""
