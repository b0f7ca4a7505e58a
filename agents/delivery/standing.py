"""Standing answers: what an agent that says the same to everyone has said, delivery says again."""

from collections.abc import Iterator
from itertools import groupby

from harp.agents.delivery import answers
from harp.agents.delivery.conversation import Conversation, Exchange, Posted
from harp.agents.delivery.mailbox import Mailbox
from harp.agents.guards import InvalidOutput
from harp.protocols import Address, Agent, Enquiry, Offers, Pitches
from harp.protocols.stages import is_same_to_everyone
from harp.protocols.transcript import Answers


class Standing:
    """For one enquiry, to the agents of one kind."""

    def __init__(self, conversation: Conversation, exchange: Exchange, posted: Posted) -> None:
        self._conversation, self._exchange = conversation, exchange
        self._asked, self._recipients = posted[0]
        assert isinstance(self._asked.payload, Enquiry)
        self._neighbours = self._asked.payload.neighbours.keys()
        self._candidates = set(self._asked.payload.candidates)

    @staticmethod
    def may_serve(
        conversation: Conversation, exchange: Exchange, agent: Agent, posted: Posted
    ) -> bool:
        asked = posted[0][0]
        if posted[1:] or type(asked.payload) is not Enquiry:
            return False
        return (
            is_same_to_everyone(agent.receive)
            and asked.sender == conversation.owner == exchange.asker
            and not conversation.snapshot.may_withhold(conversation.owner, asked)
        )

    def unanswered(self) -> Iterator[Address]:
        """Answers for those that it can, and between them yields those that must be asked."""
        self._conversation.snapshot.fetch(self._recipients)
        plain = self._conversation.snapshot.answers_plainly
        only_neighbours = self._neighbours - self._candidates
        only_candidates = self._candidates.difference(self._neighbours)
        known: dict[Address, type[Offers | Pitches]] = {}
        known |= dict.fromkeys(only_neighbours & plain[Offers], Offers)
        known |= dict.fromkeys(only_candidates & plain[Pitches], Pitches)
        # One of each is asked every time, which shows up an agent that does heed who is asking.
        for sort in (only_neighbours, only_candidates):
            known.pop(next(filter(sort.__contains__, self._recipients), self._recipients[0]), None)
        for kind, agents in groupby(self._recipients, known.get):
            if kind is None:
                yield from agents
            else:
                self._answer_for(list(agents), kind)

    def note(self, mailbox: Mailbox, count_before: int) -> None:
        """After an agent's `receive`, whether what it said can stand for the rest of the phase."""
        agent, snapshot = mailbox.me, self._conversation.snapshot
        is_neighbour = agent in self._neighbours
        if is_neighbour == (agent in self._candidates):
            return
        kind = Offers if is_neighbour else Pitches
        if not mailbox.is_personal and self._was_plain(kind, count_before):
            has_varied = (kind, agent) in snapshot.answers_otherwise
            snapshot.answers_plainly[kind].add(agent)
        else:
            has_varied = agent in snapshot.answers_plainly[kind]
            snapshot.answers_otherwise.add((kind, agent))
        if has_varied:
            remedy = "remove @same_to_everyone from its receive()"
            raise InvalidOutput(f"one asker otherwise than another: {remedy}", "answered")

    def _was_plain(self, kind: type[Offers | Pitches], count_before: int) -> bool:
        latest = self._conversation.transcript[-1]
        is_one_message = self._conversation.count == count_before + 1
        return is_one_message and type(latest) is Answers and type(latest.payloads) is kind

    def _answer_for(self, agents: list[Address], kind: type[Offers | Pitches]) -> None:
        mailbox = Mailbox(self._conversation, agents[0], self._exchange)
        make = answers.plain_offers if kind is Offers else answers.plain_pitches
        answers.log_as_columns(mailbox, self._asked, make(mailbox, self._asked, agents))
