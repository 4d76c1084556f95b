"""`rootcase doctor`: checks each part of a set-up, and changes nothing."""
