"""For agents that are written with LangChain or LangGraph: the run's model, and tools."""
