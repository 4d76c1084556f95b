"""Valid changes of a business that trip a test."""
