"""The console's routes, and the guard around them."""
