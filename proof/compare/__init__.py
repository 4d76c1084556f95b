"""Step 2: measure how each slice, and the code above the check, differs from what was healthy."""
