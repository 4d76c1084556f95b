"""Runs the workflows: the client, the workers, and what an operator sees of them."""
