"""Step 3: find, with probes, which changes the failing rows trace to."""
