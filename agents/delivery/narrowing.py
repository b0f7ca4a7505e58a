"""What a person has said in its visit narrows the items that its agent may retrieve."""

from harp.agents.delivery.conversation import Conversation
from harp.graph.attributes import Attributes
from harp.protocols import Address, Dialogue, Message, Preference, Question, Terms


def note(conversation: Conversation, message: Message) -> None:
    """Of a message to the turn's owner, from its person or the environment."""
    said = message.payload
    if isinstance(said, Terms):
        conversation.terms = said
    elif isinstance(said, Preference):
        conversation.stated.append(said)
        # Rankers and retrievers that read a request in words read this as one.
        conversation.instruction = " ".join(dict.fromkeys(e.text for e in conversation.stated))


def fitting(conversation: Conversation) -> list[Address] | None:
    """The candidates that are left; `None` if the person has stated no preference."""
    if not (stated := conversation.stated):
        return None
    progress = len(stated), len(conversation.events)
    if conversation.fitting[0] != progress:
        world, me = conversation.snapshot.world, conversation.owner
        met = [*conversation.items_of("shown"), *conversation.items_of("took")]
        found = Attributes.of(world.view).fitting(
            having=[name for each in stated for name in each.having],
            lacking=[name for each in stated for name in each.lacking],
            but=[*met, *world.used_up(me), *world.hidden_from(me), *world.withdrawn],
        )
        conversation.fitting = progress, found
    return conversation.fitting[1]


def dialogue(conversation: Conversation) -> Dialogue | None:
    """`None` unless a conversation is open, with a turn and a candidate left."""
    terms, stated = conversation.terms, conversation.stated
    if terms is None or len(stated) >= terms.turns or not (candidates := fitting(conversation)):
        return None
    settled = {name for each in stated for name in (*each.having, *each.lacking)}
    for message in conversation.sent:
        if Question in type(message.payload).__mro__:  # many times quicker than `isinstance`
            settled.add(vars(message.payload)["attribute"])
    return Dialogue(candidates, frozenset(settled), terms.turns - len(stated), terms.slate)
