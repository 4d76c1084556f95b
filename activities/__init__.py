"""The steps of an incident, one thin module each."""
