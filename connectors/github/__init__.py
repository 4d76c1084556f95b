"""Issues and draft pull requests on GitHub."""
