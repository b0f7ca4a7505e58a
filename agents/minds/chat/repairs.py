"""How a reply that cannot be used is sent back to the model."""

from harp.protocols import ChatMessage
from harp.protocols.base import shorten
from harp.protocols.gateway import Completion

CUT_OFF = "it was cut off at the token limit"
QUOTED_BACK = 600
"""How many characters of a faulty reply the model is shown."""


def sent_back(faulty: Completion, wanted: str) -> list[ChatMessage]:
    # The fault is about form alone. No mind is ever told which candidate is the target.
    return [
        ChatMessage(role="assistant", text=shorten(faulty.text, QUOTED_BACK) or "(nothing)"),
        ChatMessage(role="user", text=f"That reply cannot be used: {faulty.fault}. {wanted}"),
    ]
