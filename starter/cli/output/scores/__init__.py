"""What `rootcase eval` prints."""
