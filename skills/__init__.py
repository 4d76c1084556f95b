"""Agent Skills, one a folder. This is a package so that the wheel holds them."""
