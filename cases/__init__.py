"""A case: its types, its store, and the words in which it is told."""
