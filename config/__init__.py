"""Settings, and the reading of the files that users write."""
