"""Runs inside the user's program, and is never imported here. This folder goes on its PYTHONPATH.

It uses the standard library alone, and works from Python 3.9 and Node 20 on. `programs/skipping.py`
explains the clock.
"""
