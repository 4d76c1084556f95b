"""Rules about tables: building them, reading them from playbooks, and counting what breaks them."""
