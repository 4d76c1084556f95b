"""Ask: answers from the catalog and the cases, in five languages. docs/start.md describes it."""
