"""The kinds of fault, one module each. A kind is a function from an inquiry to hypotheses."""
