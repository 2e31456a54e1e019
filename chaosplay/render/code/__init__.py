"""The plain Python that builds a scenario's client. Each library's template is in NAME_code.py."""
