"""Item agents and neighbouring users, as they answer a user's enquiry."""

from collections.abc import Iterable, Sequence

from harp.agents.mailbox import Mailbox
from harp.agents.pipeline import Nonsense, Pipeline, expect, expect_or_none
from harp.graph.world import GraphWorld
from harp.protocols import (
    STORE,
    Address,
    Build,
    Description,
    Enquiry,
    ItemBuilt,
    ItemProfile,
    Message,
    Note,
    Offer,
    Pitch,
    Transmit,
)


class Speakers:
    """Answers for everyone who is asked during one phase, from the state that it began with."""

    def __init__(self, world: GraphWorld, pipeline: Pipeline) -> None:
        self._world = world
        self._pipeline = pipeline
        self._descriptions: dict[Address, Description] = {}

    async def build_item(self, mailbox: Mailbox) -> None:
        builder = self._pipeline.item
        with mailbox.attempt("build.item", builder):
            built = await builder.build(self._world.dossier(mailbox.owner), mailbox)
            if profile := expect_or_none(built, ItemProfile):
                mailbox.send(Build, ItemBuilt(profile=profile), to=[STORE])

    def offer(self, mailbox: Mailbox, asked: Message, senders: Iterable[Address]) -> None:
        enquiry, world, witness = (
            expect(asked.payload, Enquiry),
            self._world,
            self._pipeline.evidence,
        )
        with mailbox.blame("transmit.evidence", witness):
            for sender in senders:
                description = self._describe(mailbox, sender)
                offer = Offer(
                    sender=sender,
                    base=enquiry.neighbours[sender],
                    description=description,
                    profile=world.profile(sender),
                    vouches=witness.vouch(mailbox.owner, sender, enquiry.candidates, world)
                    if sender.is_user
                    else {},
                )
                causes = _causes(asked, description.notes)
                mailbox.send(Transmit, offer, parents=causes, sender=sender)

    def pitch(self, mailbox: Mailbox, asked: Message) -> Sequence[Pitch]:
        candidates, pitches = expect(asked.payload, Enquiry).candidates, []
        with mailbox.blame("transmit.evidence", self._pipeline.evidence):
            evidence = self._pipeline.evidence.evidence(mailbox.owner, candidates, self._world)
            if len(evidence) != len(candidates):
                raise Nonsense(f"evidence for {len(evidence)} of {len(candidates)} candidates")
            for sender, figures in zip(candidates, evidence, strict=True):
                item, notes = self._world.item(sender), self._describe(mailbox, sender).notes
                pitch = Pitch(
                    sender=sender,
                    card=item.card,
                    notes=notes,
                    profile=item.profile,
                    evidence=figures,
                )
                mailbox.send(Transmit, pitch, parents=_causes(asked, notes), sender=sender)
                pitches.append(pitch)
        return pitches

    def _describe(self, mailbox: Mailbox, sender: Address) -> Description:
        if sender not in self._descriptions:
            state = self._world.item(sender) if sender.is_item else self._world.user(sender)
            with mailbox.blame("transmit.describe", self._pipeline.describe):
                described = self._pipeline.describe.describe(state)
                self._descriptions[sender] = expect(described, Description)
        return self._descriptions[sender]


def _causes(asked: Message, notes: Sequence[Note]) -> tuple[str, ...]:
    return (asked.id, *[note.message for note in notes])
