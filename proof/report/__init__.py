"""From what the five steps have shown to the causes and findings of a case."""
