"""Clients for the systems around an incident."""
