"""Clocks: wall time, and virtual time that is paced or jumps."""
