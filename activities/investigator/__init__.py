"""A model looks for what the engine could not explain."""
