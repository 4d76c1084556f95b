"""Step 5: run the check over the repairs, and grade what that shows."""
