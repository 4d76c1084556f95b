"""A synthetic restaurant point-of-sale warehouse."""
