"""Plays a scenario's load against whatever clients it is handed."""
