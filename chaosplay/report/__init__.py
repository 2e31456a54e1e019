"""Everything that is said about a run: figures, findings, gates, pictures and code."""
