"""What the adapters share: their interface, and the way to a warehouse through the user's own dbt."""
