"""`cmp` and `cmpWithinTolerance`, and the report of a mismatch."""
