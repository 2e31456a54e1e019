"""Scenarios: the schema, and the files that hold them."""
