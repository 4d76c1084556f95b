"""The forms of fault."""
