"""The kinds of fault, one module each."""
