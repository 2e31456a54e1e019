"""`present`."""
