"""The simplest world."""

from harp.protocols import Environment


class Slates(Environment):
    """Everyone visits each round, gets one slate, and takes at most one item."""
