"""The user's own code as the client: a command, a function, or anything that calls our server."""
