"""How one kind of item is read: which field feeds which channel, and which phrases matter."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, Literal, Self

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
REVIEW_SHARE = 0.2
"""Of an item's reviews, the share that must have a phrase which its listing lacks."""
YEARS = range(1000, 2100)
VALUES_CACHED = 1 << 15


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
    titles_are_names: bool = False
    """As of a film or a café. Otherwise a title says what its item is, as a product's does."""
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
        derived = derive(list(filter(unfiled, items)), named=self.titles_are_names)
        return self.model_validate({**settings, "derived": derived})

    def __getstate__(self) -> dict[Any, Any]:
        """Its settings alone, since a cache cannot be sent to a worker."""
        return super().__getstate__() | {
            "__dict__": {k: vars(self)[k] for k in Domain.model_fields}
        }

    def route(self, item: Item) -> list[Found]:
        """R1: the item's metadata, sent to channels by the ontology."""
        metadata, routed = {**item.attributes, "categories": item.categories}, self._routed
        if year := _year(item):
            metadata["decade"] = (f"{year // 10 * 10}s",)
        fields = filter(metadata.__contains__, self.fields)
        return [
            found for field in fields for each in metadata[field] for found in routed(field, each)
        ]

    def scan(self, item: Item, reviews: Iterable[str] = ()) -> Iterator[Found]:
        """R2: phrases that the title has, or the other texts more than once, commonest first."""
        lexicon, unfiled = self._lexicon, self._unfiled(item)
        titled = (
            lexicon.scan(item.title)
            if self.titles_are_names
            else lexicon.scan_label(item.title, self._vocabulary.nouns)
        )
        found = {entry.phrase: (entry, "title") for entry in titled}
        subject = self._vocabulary.subject(item) if unfiled and not self.titles_are_names else None
        # Once it is known what a product is, other things that its description names are not it.
        settled = not self.titles_are_names and bool(
            subject or not unfiled or any(entry.channel == "preference" for entry in titled)
        )
        described = lexicon.scan(item.description) if item.description else []
        mentions = Counter([entry.phrase for entry in described])
        for entry in described:
            if mentions[entry.phrase] > 1 and not (settled and entry.channel == "preference"):
                found.setdefault(entry.phrase, (entry, "description"))
        listed = [_found(*each) for each in found.values()]
        if unfiled and self.derived:
            listed += self._derive(item, subject, settled, _phrases(listed, "preference"))
        # The listing comes first and reviews never alter it, so that a card has the same.
        yield from listed
        for entry in self._reviewed(list(reviews), mentions) if reviews else ():
            if entry.phrase not in found:
                yield _found(entry, "reviews")

    def named_in(self, text: str) -> list[str]:
        """The phrases that a text gives in other words: "animation" for "animated"."""
        found = (e.phrase for e in self._lexicon.scan(text) if e.wording != e.phrase)
        return list(dict.fromkeys(found))

    def card(self, item: Item, count: int = 0, rating: float | None = None) -> ItemCard:
        """The item as a mind reads it. With no categories, phrases from its text stand in."""
        routed = self.route(item)
        in_text = self.scan(item) if self._unfiled(item) else ()
        categories = _phrases((*routed, *in_text), "preference")
        city = next(iter(item.attributes.get("city", ())), "")
        facts = _phrases(routed, "context")
        return ItemCard(
            title=shorten(item.title, CARD_TITLE) or "(untitled)",
            categories=categories[:CARD_PHRASES],
            city=shorten(city, LONGEST_PHRASE),
            year=_year(item),
            facts=tuple([fact for fact in facts if fact != city.lower()])[:CARD_PHRASES],
            audience=_phrases(routed, "audience")[:CARD_PHRASES],
            blurb=self.blurb(item),
            count=count,
            rating=rating,
            price=item.price,
        )

    def blurb(self, item: Item) -> str:
        return shorten(item.description, CARD_BLURB)

    def _unfiled(self, item: Item) -> bool:
        """Whether none of the item's categories says what it is."""
        for name in item.categories:
            if (found := self._routed("categories", name)) and found[0].channel == "preference":
                return False
        return True

    def _route(self, field: str, value: str) -> tuple[Found, ...]:
        if len(value) > LONGEST_PHRASE or not (key := words(value)) or key in self._generic:
            return ()
        implied = (Found(*each, f"field {field}: {value}") for each in self._implied.get(key, ()))
        channel = self._moved.get(key, self.fields[field])
        return Found(channel, value.lower(), f"field {field}"), *implied

    def _reviewed(self, reviews: Sequence[str], described: Container[str]) -> list[Entry]:
        """What enough reviews say, or with the description's word for it, half as many."""
        said = [{entry.phrase: entry for entry in self._lexicon.scan(each)} for each in reviews]
        mentions = Counter(chain.from_iterable(said))
        first = {phrase: entry for each in reversed(said) for phrase, entry in each.items()}
        enough = max(2, REVIEW_SHARE * len(reviews))
        return [
            first[phrase]
            for phrase, count in mentions.most_common()
            if count * (1 + (phrase in described)) >= enough
        ]

    def _derive(
        self, item: Item, subject: str | None, settled: bool, named: Sequence[str]
    ) -> list[Found]:
        topics = [subject] if subject else [] if settled else self._vocabulary.repeated(item)
        taken = {*map(words, named), *(words(found.phrase) for found in self.route(item))}
        fresh = [
            Found(
                "preference", topic, f"catalogue phrase in {'title' if subject else 'description'}"
            )
            for topic in topics
            if words(topic) not in taken
            and words(topic) not in self._generic
            and self._lexicon.channel_of(topic) in (None, "preference")
            # A word alone adds nothing to a phrase that has it.
            and (" " in topic or not any(echoes(topic, each) for each in named))
        ]
        return fresh[: max(TOPPED_UP_TO - len(named), 0)]

    @cached_property
    def _routed(self) -> Callable[[str, str], tuple[Found, ...]]:
        """By field and value, since most values recur."""
        return lru_cache(VALUES_CACHED)(self._route)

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


def _found(entry: Entry, place: str) -> Found:
    return Found(entry.channel, entry.phrase, f"lexicon '{entry.wording}' in {place}")


def _phrases(found: Iterable[Found], channel: Channel) -> tuple[str, ...]:
    return tuple(dict.fromkeys([each.phrase for each in found if each.channel == channel]))


def _year(item: Item) -> int | None:
    text = next(iter(item.attributes.get("year", ())), "")
    return int(text) if len(text) == 4 and text.isdecimal() and int(text) in YEARS else None
