"""The patrol: finds the failures that trip no check, and the models that they threaten."""
