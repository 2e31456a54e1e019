"""A LangGraph agent, with every setting left alone."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

agent = create_agent(ChatOpenAI(model="gpt-5-mini"))
print(agent.invoke({"messages": [("user", "Hi")]})["messages"][-1].text)
