"""A mind that asks a chat model: through OpenAI's protocol, or any LangChain integration."""
