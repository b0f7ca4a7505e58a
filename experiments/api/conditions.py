"""What a request insists on: a place, or anything else by which the catalogue files its items."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from harp.graph.text.phrases import Words, terms, wishes, words
from harp.graph.text.stop_words import VAGUE_WORDS
from harp.protocols import Address, ItemCard, Placing

PLACE, DENIED, CATEGORY, OTHER = range(4)
"""The kinds of condition. Where too few items meet them all, the last kind gives way first."""
LONGEST = 6

_BEFORE_A_PLACE = frozenset({"in", "near", "around"})
_VAGUE = frozenset(map(words, VAGUE_WORDS))


class _Filed(NamedTuple):
    kind: int
    phrase: str


class Conditions:
    def __init__(self, request: str, cards: Mapping[Address, ItemCard]) -> None:
        self._cards = cards
        filed = sorted({each for card in cards.values() for each in _filed(card)}, reverse=True)
        known = {words(each.phrase): each for each in filed}
        wanted, denied = (list(_named(words(text), known)) for text in wishes(request))
        self._denied = {words(each.phrase): each.phrase for each in denied}
        self._wanted = {words(each.phrase): each for each in wanted}
        self._wanted = {key: each for key, each in self._wanted.items() if key not in self._denied}

    def __bool__(self) -> bool:
        return bool(self._wanted or self._denied)

    def best(self, items: Sequence[Address], enough: int) -> tuple[Address, ...]:
        """Those that meet every condition; or where they are too few, those that come nearest."""
        if not self:
            return tuple(items)
        shortfalls = {item: self._shortfall(item) for item in items}
        ranked = sorted(items, key=shortfalls.__getitem__)
        worst = shortfalls[ranked[:enough][-1]]
        return tuple(item for item in ranked if shortfalls[item] <= worst)

    def in_order(self, placings: Sequence[Placing]) -> list[Placing]:
        """An item that fails a condition goes below those that meet it, and says so."""
        ordered: list[Placing] = []
        for each in sorted(placings, key=lambda each: self._shortfall(each.item)):
            if unmet := self._unmet(each.item):
                said = ", ".join(f"{'not ' * (kind != DENIED)}{phrase}" for kind, phrase in unmet)
                reason = f"{each.reason} Against the request: {said}."
                score = min([each.score, *(above.score for above in ordered[-1:])])
                ordered.append(each.model_copy(update={"reason": reason, "score": score}))
            else:
                ordered.append(each)
        return ordered

    def _shortfall(self, item: Address) -> tuple[int, ...]:
        kinds = [each.kind for each in self._unmet(item)]
        return tuple(map(kinds.count, (PLACE, DENIED, CATEGORY, OTHER)))

    def _unmet(self, item: Address) -> list[_Filed]:
        filed = list(_filed(self._cards[item])) if item in self._cards else []
        # "Thai" is met by "thai cuisine", and a city by itself alone.
        has = {words(phrase) for kind, phrase in filed if kind == PLACE}
        has.update(*(_runs(words(phrase)) for kind, phrase in filed if kind != PLACE))
        unmet = [each for key, each in self._wanted.items() if key not in has]
        if any(each.kind == PLACE and key in has for key, each in self._wanted.items()):
            unmet = [each for each in unmet if each.kind != PLACE]  # any one of them will do
        return unmet + [_Filed(DENIED, said) for key, said in self._denied.items() if key in has]


def _filed(card: ItemCard) -> Iterator[_Filed]:
    others = chain(card.facts, card.audience, [str(card.year)] if card.year else [])
    yield from [_Filed(PLACE, card.city)] if card.city else []
    yield from (_Filed(CATEGORY, phrase) for phrase in card.categories)
    yield from (_Filed(OTHER, phrase) for phrase in others)


def _runs(said: Words) -> set[Words]:
    return {said[start:end] for end in range(len(said) + 1) for start in range(end)}


def _named(said: Words, known: Mapping[Words, _Filed]) -> Iterator[_Filed]:
    """From left to right, longest first."""
    start = 0
    while start < len(said):
        runs = (said[start : start + size] for size in range(LONGEST, 0, -1))
        if (run := next((run for run in runs if run in known), ())) and (
            (known[run].kind == PLACE and start and said[start - 1] in _BEFORE_A_PLACE)
            # "A nice lunch" is not in Nice.
            or (run not in _VAGUE and (terms(known[run].phrase) or run[0].isdecimal()))
        ):
            yield known[run]
        start += len(run) or 1
