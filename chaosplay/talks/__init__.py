"""Talks: their Markdown files, the runs behind their slides, and the slides as lines."""
