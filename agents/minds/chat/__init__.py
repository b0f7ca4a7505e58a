"""A mind that asks a chat model, through any server that speaks OpenAI's protocol."""
