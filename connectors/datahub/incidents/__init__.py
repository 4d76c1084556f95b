"""What a case writes: its incident, marks and assertions."""
