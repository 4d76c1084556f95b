"""PostgreSQL as a warehouse: the driver, and the translation of the engine's SQL."""
