"""The patrol's detectors. Each takes plain types and knows no catalog."""
