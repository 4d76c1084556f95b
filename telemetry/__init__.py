"""Traces of incidents, and the switch that silences dependencies' own reporting."""
