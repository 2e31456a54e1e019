"""What is wrong with a client, and what to set."""
