"""Mining the invariants that hold in a healthy build."""
