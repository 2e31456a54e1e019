"""`audit --app`."""
