"""The four kinds of message, and the base of everything that they carry."""

from contextlib import suppress
from functools import cache
from typing import Any, Literal, cast, get_args

from pydantic import ConfigDict, SerializeAsAny, computed_field, create_model

from harp.protocols.address import Address
from harp.protocols.base import Frozen, is_shipped

StageName = Literal["build", "transmit", "understand", "sync"]
STAGES: tuple[StageName, ...] = get_args(StageName)

_PAYLOADS: dict[str, list[type["Payload"]]] = {}


class Payload(Frozen):
    """What a message says. Subclass it to say something new: the class's name is its `kind`."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _PAYLOADS.setdefault(cls.__name__, []).append(cls)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kind(self) -> str:
        return type(self).__name__

    @staticmethod
    def read(data: dict[str, Any], extends: str = "") -> "Payload":
        """The payload that was dumped as `data`, even if its class is gone or has changed.

        `extends` is what `shipped_base` said of it, which tells apart two classes of one name.
        """
        name, fields = data["kind"], {key: each for key, each in data.items() if key != "kind"}
        known = _PAYLOADS.get(name, [])
        # An agent's profile is read as any `Payload`, which may be one of HARP's own.
        bases = (extends, "") if extends == "Payload" else (extends,)
        for kind in [k for k in reversed(known) if shipped_base(k) in bases] if extends else known:
            with suppress(ValueError):
                return kind.model_validate(fields)
        if extends in _PAYLOADS:
            with suppress(ValueError):
                return _stand_in(name, extends, tuple(fields)).model_validate(fields)
        return ForeignPayload(name=name, fields=fields)


@cache
def shipped_base(kind: type[Payload]) -> str:
    """For a payload from outside HARP, the name of the nearest class of HARP's that it extends."""
    shipped = (k for k in kind.__mro__ if is_shipped(k) and issubclass(k, Payload))
    return "" if (base := next(shipped)) is kind else base.__name__


@cache
def _stand_in(name: str, extends: str, fields: tuple[str, ...]) -> type[Payload]:
    """So that a subclass of `Ranking` reads as a ranking where its own class is not imported."""
    base = _PAYLOADS[extends][0]
    added: dict[str, Any] = {each: (Any, ...) for each in fields if each not in base.model_fields}
    made = cast(type[Payload], create_model(name, __base__=base, __module__="stored", **added))
    _PAYLOADS[name].remove(made)
    return made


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
