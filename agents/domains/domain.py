"""How one kind of item is read: which field feeds which channel, and which phrases matter."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Literal, Self

from pydantic import Field, field_validator

from harp.agents.domains.derivation import Vocabulary, derive, universal
from harp.agents.domains.lexicon import Entry, Lexicon
from harp.graph.text.phrases import Words, echoes, split, words
from harp.protocols import CHANNELS, Channel, Found, Frozen, Item, ItemCard
from harp.protocols.base import shorten

PhraseChannel = Literal["preference", "context", "audience"]

CARD_PHRASES = 8
CARD_TITLE = 160
CARD_BLURB = 240
LONGEST_PHRASE = 80
TOPPED_UP_TO = 4
"""The preference phrases that an item with no category is brought up to."""


class Domain(Frozen):
    name: str
    fields: dict[str, PhraseChannel] = Field(default_factory=dict, validate_default=True)
    """The ontology: the channel that each metadata field feeds. `decade` is read from `year`."""
    values: dict[str, PhraseChannel] = Field(default_factory=dict)
    """Values that go to another channel than their field's."""
    generic: tuple[str, ...] = ()
    """Values that too many items share to say anything."""
    implies: dict[PhraseChannel, dict[str, tuple[str, ...]]] = Field(default_factory=dict)
    """By channel, phrases that follow from any of the listed values."""
    lexicon: dict[PhraseChannel, dict[str, tuple[str, ...]]] = Field(default_factory=dict)
    """By channel, each phrase to look for in text, with its other wordings."""
    top_up: bool = False
    """Whether to derive phrases from the catalogue, for items that have no category."""
    derived: dict[str, int] = Field(default_factory=dict, repr=False)
    """Those phrases, with how many items have each. `fitted` fills it."""

    @field_validator("fields")
    @classmethod
    def _as_items_name_them(cls, fields: dict[str, PhraseChannel]) -> dict[str, PhraseChannel]:
        named = {"_".join(split(field)): channel for field, channel in fields.items()}
        return {"categories": "preference", **named}

    def fitted(self, items: Sequence[Item]) -> Self:
        """The domain for one catalogue. It reads no interaction, so nothing held out is in it."""
        if not self.top_up:
            return self
        settings = {**self.model_dump(), "generic": (*self.generic, *universal(items))}
        unfiled = self.model_validate(settings)._unfiled
        return self.model_validate({**settings, "derived": derive(list(filter(unfiled, items)))})

    def route(self, item: Item) -> Iterator[Found]:
        """R1: the item's metadata, sent to channels by the ontology."""
        metadata = {**item.attributes, "categories": item.categories}
        if year := _year(item):
            metadata["decade"] = (f"{year // 10 * 10}s",)
        for field, channel in self.fields.items():
            for value in metadata.get(field, ()):
                key = words(value)
                if key and key not in self._generic and len(value) <= LONGEST_PHRASE:
                    yield Found(self._moved.get(key, channel), value.lower(), f"field {field}")
                    for implied_channel, phrase in self._implied.get(key, ()):
                        yield Found(implied_channel, phrase, f"field {field}: {value}")

    def scan(self, item: Item, reviews: Iterable[str] = ()) -> Iterator[Found]:
        """R2: the lexicon's phrases in the item's text, those in most texts first."""
        texts = [("title", item.title), ("description", item.description)]
        mentions: Counter[str] = Counter()
        first: dict[str, tuple[Entry, str]] = {}
        for place, text in (*texts, *(("reviews", review) for review in reviews)):
            entries = {entry.phrase: entry for entry in self._lexicon.scan(text)}
            mentions.update(entries.keys())
            for phrase, entry in entries.items():
                first.setdefault(phrase, (entry, place))
        for phrase, _ in mentions.most_common():
            entry, place = first[phrase]
            yield Found(entry.channel, phrase, f"lexicon '{entry.wording}' in {place}")
        if self.derived and self._unfiled(item):
            # Reviews are left out of this count, so that the card and the profile get the same.
            named = [
                phrase
                for phrase, (entry, place) in first.items()
                if entry.channel == "preference" and place != "reviews"
            ]
            yield from islice(self._derive(item, named), max(TOPPED_UP_TO - len(named), 0))

    def named_in(self, text: str) -> list[str]:
        """The phrases that a text gives in other words: "animation" for "animated"."""
        found = (e.phrase for e in self._lexicon.scan(text) if e.wording != e.phrase)
        return list(dict.fromkeys(found))

    def card(self, item: Item) -> ItemCard:
        """The item as a mind reads it. With no categories, phrases from its text stand in."""
        routed = list(self.route(item))
        in_text = self.scan(item) if self._unfiled(item) else ()
        categories = _phrases((*routed, *in_text), "preference")
        city = next(iter(item.attributes.get("city", ())), "")
        facts = _phrases(routed, "context")
        return ItemCard(
            title=shorten(item.title, CARD_TITLE) or "(untitled)",
            categories=categories[:CARD_PHRASES],
            city=shorten(city, LONGEST_PHRASE),
            year=_year(item),
            facts=tuple(fact for fact in facts if fact != city.lower())[:CARD_PHRASES],
            audience=_phrases(routed, "audience")[:CARD_PHRASES],
            blurb=shorten(item.description, CARD_BLURB),
        )

    def _unfiled(self, item: Item) -> bool:
        """Whether none of the item's categories says what it is."""
        routed = self.fields["categories"]
        return not any(
            key and key not in self._generic and self._moved.get(key, routed) == "preference"
            for key in (words(name) for name in item.categories if len(name) <= LONGEST_PHRASE)
        )

    def _derive(self, item: Item, named: Sequence[str]) -> Iterator[Found]:
        taken = [*named, *(found.phrase for found in self.route(item)), *self.generic]
        for phrase, place in self._vocabulary.scan(item):
            if phrase not in self._lexicon and not any(echoes(phrase, each) for each in taken):
                yield Found("preference", phrase, f"catalogue phrase in {place}")

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.derived)

    @cached_property
    def _lexicon(self) -> Lexicon:
        listed = self.lexicon.items()
        return Lexicon(dict(sorted(listed, key=lambda pair: CHANNELS.index(pair[0]))))

    @cached_property
    def _generic(self) -> frozenset[Words]:
        return frozenset(map(words, self.generic))

    @cached_property
    def _moved(self) -> dict[Words, Channel]:
        return {words(value): channel for value, channel in self.values.items()}

    @cached_property
    def _implied(self) -> dict[Words, list[tuple[Channel, str]]]:
        implied: dict[Words, list[tuple[Channel, str]]] = {}
        for channel, phrases in self.implies.items():
            for phrase, values in phrases.items():
                for value in values:
                    implied.setdefault(words(value), []).append((channel, phrase))
        return implied


def _phrases(found: Iterable[Found], channel: Channel) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.phrase for each in found if each.channel == channel))


def _year(item: Item) -> int | None:
    text = next(iter(item.attributes.get("year", ())), "")
    return int(text) if len(text) == 4 and text.isdecimal() else None
