"""The four kinds of message, and the base of everything that they carry."""

from typing import Any, Literal, get_args

from pydantic import SerializeAsAny, computed_field

from harp.protocols.address import Address
from harp.protocols.base import Frozen

StageName = Literal["build", "transmit", "understand", "sync"]
STAGES: tuple[StageName, ...] = get_args(StageName)

_PAYLOADS: dict[str, type["Payload"]] = {}


class Payload(Frozen):
    """What a message says. Subclass it to say something new: the class's name is its `kind`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # The first class of a name keeps it, so an outside stage cannot shadow a built-in payload.
        _PAYLOADS.setdefault(cls.__name__, cls)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kind(self) -> str:
        return type(self).__name__

    @staticmethod
    def read(data: dict[str, Any]) -> "Payload":
        """The payload that was dumped as `data`, even if its class is gone or has changed."""
        fields = {name: value for name, value in data.items() if name != "kind"}
        try:
            return _PAYLOADS[data["kind"]].model_validate(fields)
        except (KeyError, ValueError):
            return ForeignPayload(name=data["kind"], fields=fields)


class ForeignPayload(Payload):
    """A stored payload whose class this process has not imported."""

    name: str
    fields: dict[str, Any]


class CallRef(Frozen):
    """A model call behind a message. The store has its prompt and its reply."""

    id: int
    operation: str
    cached: bool
    usable: bool = True
    tokens: int = 0
    cost: float | None = None
    """In US dollars, whoever paid it; `None` where no price is known."""


class Message(Frozen):
    id: str
    """`PHASE/AGENT/N`: the Nth message of that agent's turn in that phase."""
    stage: StageName
    round: int
    sender: Address
    recipients: tuple[Address, ...]
    parents: tuple[str, ...] = ()
    payload: SerializeAsAny[Payload]
    calls: tuple[CallRef, ...] = ()

    @staticmethod
    def make_id(phase: int, agent: Address, position: int) -> str:
        return f"{phase}/{agent}/{position}"

    @staticmethod
    def split_id(message_id: str) -> tuple[int, Address, int]:
        """The phase, the agent whose turn it was, and the position in that turn."""
        phase, _, rest = message_id.partition("/")
        agent, _, position = rest.rpartition("/")
        return int(phase), Address(agent), int(position)


class Build(Message):
    """An agent describes itself."""

    stage: Literal["build"] = "build"


class Transmit(Message):
    """An agent asks others about themselves, or answers."""

    stage: Literal["transmit"] = "transmit"


class Understand(Message):
    """A receiver weighs what came, forms facets, and ranks."""

    stage: Literal["understand"] = "understand"


class Sync(Message):
    """An outcome flows back."""

    stage: Literal["sync"] = "sync"


MESSAGE_TYPES: dict[StageName, type[Message]] = {
    "build": Build,
    "transmit": Transmit,
    "understand": Understand,
    "sync": Sync,
}
