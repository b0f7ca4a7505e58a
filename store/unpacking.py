"""A stored line as the message that was sent."""

from collections.abc import Mapping

from harp.protocols import Message, Note, Offer, Payload, Pitch, Profile
from harp.protocols.messages import MESSAGE_TYPES
from harp.protocols.profiles import UserProfile
from harp.store.lines import Line


def message_of(
    line: Line, notes: Mapping[str, Note], profiles: Mapping[str, Profile | Payload]
) -> Message:
    """`notes` are by the message that wrote each, and `profiles` as the turn's phase began."""
    if line.description is None:
        extends = line.base if line.is_foreign else ""
        payload = Payload.read({**line.payload, "kind": line.kind}, extends)
    else:
        said = {**line.description, "notes": [notes[id] for id in line.description["notes"]]}
        profile = profiles.get(line.sender)
        if "profile" in said:  # a bystander's, which no message built
            profile = UserProfile(**said.pop("profile"))
        fields = {**line.payload, "profile": profile}
        if line.kind == "Offer":
            payload = Offer.model_validate({**fields, "description": said})
        else:
            payload = Pitch.model_validate({**fields, **said})
    sent = {name: getattr(line, name) for name in Message.model_fields}
    return MESSAGE_TYPES[sent["stage"]].model_validate({**sent, "payload": payload})
