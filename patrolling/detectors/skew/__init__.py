"""A column whose values have moved away from those that a model was trained on."""
