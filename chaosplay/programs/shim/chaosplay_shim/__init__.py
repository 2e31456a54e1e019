"""The skip clock, on the side of a Python program."""
