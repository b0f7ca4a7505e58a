"""A mind that computes its replies from a request's content, with no model."""

from harp.agents.minds.embedded.mind import EmbeddedMind

__all__ = ["EmbeddedMind"]
