"""Each asset as it was when last healthy, and how that is recorded."""
