"""The fake OpenAI-compatible server: it puts a provider's steps on the wire."""
