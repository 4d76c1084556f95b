"""What the store keeps beside the cases, one table a module."""
