"""Recording what holds in a healthy build."""
