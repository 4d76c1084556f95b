"""Routes that other systems post their events to."""
