"""What an edit would do to the tests and the rows, before it is merged."""
