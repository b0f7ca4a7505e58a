"""What an agent says of itself to anyone. It is worked out once in a phase."""

from harp.agents.mailbox import Mailbox
from harp.agents.pipeline import Nonsense, expect
from harp.agents.sending import LARGEST_MESSAGE
from harp.protocols import Description, ItemState, Message, UserState


def description(mailbox: Mailbox) -> tuple[Description, bool]:
    """With whether its notes are just as the agent's memory has them."""
    snapshot = mailbox.talk.snapshot
    if mailbox.me not in snapshot.descriptions:
        state, describer = mailbox.state, snapshot.pipeline.describe
        assert isinstance(state, UserState | ItemState)
        with mailbox.blame("transmit.describe", describer):
            said = expect(describer.describe(state), Description)
            if (size := len(said.model_dump_json())) > LARGEST_MESSAGE:
                raise Nonsense(f"a description of {size:,} bytes; the limit is {LARGEST_MESSAGE:,}")
        verbatim = all(note in state.memory for note in said.notes)
        snapshot.descriptions[mailbox.me] = said, verbatim
    return snapshot.descriptions[mailbox.me]


def causes(asked: Message, said: Description) -> tuple[str, ...]:
    return (asked.id, *[note.message for note in said.notes if note.message])
