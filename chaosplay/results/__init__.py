"""Plays a scenario from start to finish, and holds the result and its saved form."""
