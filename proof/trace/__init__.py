"""Step 1: carry the failing rows up the compiled SQL, so that each asset gets a slice."""
