"""Scores the engine, and two simple methods, on injected incidents."""
