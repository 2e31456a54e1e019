"""A LangGraph agent with one tool."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def search(query: str, page: int) -> str:
    """Looks something up."""
    print(f"searched for {query!r}, page {page}")
    return "Nothing found."


agent = create_agent(ChatOpenAI(model="main", timeout=30), [search])
print(agent.invoke({"messages": [("user", "Hi")]})["messages"][-1].text)
