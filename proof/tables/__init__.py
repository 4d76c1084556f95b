"""The tables that a fault can start in: their fields, statistics and links. Every step reads these."""
