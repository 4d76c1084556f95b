"""Who owns a case's origins, and what lies downstream."""
