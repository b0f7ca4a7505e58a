"""What is said when a user asks its peers about the candidates."""

from harp.protocols.address import Address
from harp.protocols.base import Unit
from harp.protocols.messages import Payload


class Poll(Payload):
    """A user asks other users what they think of the candidates."""

    candidates: tuple[Address, ...]
    lately: dict[Address, Unit]
    """The asker's latest items, each with how much it counts."""


class Opinion(Payload):
    """A peer's answer to a `Poll`. One that can speak for no candidate gives none."""

    liked: dict[Address, Unit]
    """The candidates that it had and liked, each with how near to the asker's items it took it."""


class Votes(Payload):
    """The opinions, added up by the gate's scores. Each figure is a share of all who were asked."""

    liked: dict[Address, Unit]
    near: dict[Address, Unit]
    """The same, with each opinion counted by its nearness."""
