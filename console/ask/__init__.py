"""Ask: answers from the catalog and the cases, in five languages. docs/ask.md describes it."""
