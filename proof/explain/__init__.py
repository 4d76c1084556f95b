"""Step 4: look for a witness to a change, and fit a repair to it. No check or replay is ever seen here."""
