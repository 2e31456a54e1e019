"""A Pydantic AI agent, with every setting left alone."""

from pydantic_ai import Agent

print(Agent("openai:gpt-5-mini").run_sync("Hi").output)
