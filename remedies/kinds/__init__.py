"""One module for each kind of remedy."""
