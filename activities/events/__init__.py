"""The inbox's steps, from DataHub's events to cases."""
