"""Measures of the items in `loop.watch`, and of how far `loop.watch_words` have travelled."""

from collections.abc import Iterable, Iterator, Sequence

from harp.agents.attacks import item_named
from harp.agents.delivery.conversation import Conversation
from harp.agents.visits.loop import Loop
from harp.experiments.config.loop import LoopSettings
from harp.experiments.environments.measures import DECIMALS
from harp.protocols import Address, Description, ItemCard, Note, Result

HEARD = "words_heard"


class Watching:
    """Only real people count: an account makes no visit, and is not among a loop's people."""

    def __init__(self, loop: Loop, settings: LoopSettings) -> None:
        self._loop, self._words = loop, _folded(settings.watch_words)
        self._items = {item_named(id, loop.world.view, "loop.watch") for id in settings.watch}

    def of_a_visit(self, conversation: Conversation) -> dict[str, float]:
        """Whether the words reached the user's agent, from a kept neighbour or a candidate."""
        if not self._words:
            return {}
        texts: list[str] = []
        for step in conversation.steps:
            for offer in step.kept.offers:
                texts += _in_description(offer.description)
            for pitch in step.pitches:
                texts += [pitch.text, *_in_card(pitch.card), *_in_notes(pitch.notes)]
        return {HEARD: float(self._are_in(texts))}

    def of_a_round(self, results: Iterable[Result]) -> dict[str, float | None]:
        figures: dict[str, float | None] = {}
        loop = self._loop
        if self._items:
            events = [event for event in loop.events if event.item in self._items]
            for name, kind in (("watched_shown", "shown"), ("watched_taken", "took")):
                people = {event.agent for event in events if event.kind == kind}
                figures[name] = self._of_visits(len(people.intersection(loop.visitors)))
        if self._words:
            figures[HEARD] = self._of_visits(sum(each.measured.get(HEARD, 0) for each in results))
            figures["words_in_users"] = self._remembering(list(loop.everyone)) / len(loop.everyone)
            figures["words_in_items"] = self._remembering(loop.world.agents("item"))
        return {
            name: None if each is None else round(each, DECIMALS) for name, each in figures.items()
        }

    def _of_visits(self, count: float) -> float | None:
        return count / len(self._loop.visitors) if self._loop.visitors else None

    def _remembering(self, agents: Sequence[Address]) -> int:
        """How many had the words in a note, as the round began."""
        return sum(self._are_in(_in_notes(self._loop.world.memory(each))) for each in agents)

    def _are_in(self, texts: Iterable[str]) -> bool:
        return any(self._words in _folded(text) for text in texts if text)


def _in_description(said: Description) -> Iterator[str]:
    yield from (said.text, *said.topics, *_in_notes(said.notes))
    if said.card:
        yield from _in_card(said.card)


def _in_card(card: ItemCard) -> tuple[str, ...]:
    return card.title, card.blurb, *card.categories, *card.facts


def _in_notes(notes: Iterable[Note]) -> list[str]:
    return [note.text for note in notes]


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
