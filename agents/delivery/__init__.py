"""How a message gets from one agent to another within a turn."""
