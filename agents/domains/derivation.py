"""Topics drawn from the catalogue itself, for items that no category describes.

With no grammar to go by, a word is taken for a noun where it tends to end a phrase: "pen" in
"Retractable Gel Pen, Blue", and never "retractable".
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from harp.graph.text.phrases import Words, fold, split, words
from harp.graph.text.stop_words import STOP_WORDS, VAGUE_WORDS
from harp.protocols import Item

LEARNED_FROM = 20_000
"""The most items that are read to learn the topics. They are spread evenly over the catalogue."""
TEXT_READ = 400
COMMONEST_SHARE = 0.3
UNIVERSAL_SHARE = 0.9
SMALL_CATALOGUE = 20
ENDING_SHARE = 0.3
"""The share of its uses in which a word must end a phrase, to be a noun."""
LOWER_CASE_SHARE = 0.2
"""The share of its uses in descriptions that must be in lower case, or it is a name."""
MAKER_FIELDS = ("brand", "manufacturer", "store", "publisher", "author", "authors", "artist")

_CLAUSE_END = re.compile(
    r"[,;:!?|()\[\]\n]|\.(?!\d)|\s[-–]+|[-–]+\s|\s(?:for|with|w/|by|fits|in|of|to|on|from)\s",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)?")
_NO_NOUN = re.compile(r".{2,}(?:[^e]ed|[^bp]ly|[^ct]able|stable|ible|less|ous|ful|proof)")
_HOLDERS = frozenset(words("bottle case container dispenser holder rack storage tray tub tube"))
"""Alone they are no topics: "business card holder" is one, and "holder" is not."""
_STOPS = frozenset(map(fold, (*STOP_WORDS, *VAGUE_WORDS)))

Term = tuple[Words, str]
"""Its stems, and its spelling."""


def derive(items: Sequence[Item], *, named: bool) -> dict[str, int]:
    """Nouns, alone or after a word, that some items share and most do not, with how many do.

    Where titles are `named`, as books' are, they teach nothing, and descriptions are read.
    """
    read = items[:: math.ceil(len(items) / LEARNED_FROM) or 1]
    uses, ends = Counter[str](), Counter[Words]()
    spellings: defaultdict[Words, Counter[str]] = defaultdict(Counter)
    makers: defaultdict[Words, set[object]] = defaultdict(set)
    for item in read:
        clauses = list(_clauses(item, _opening(item.description) if named else item.title))
        clauses = clauses if named else clauses[:1]
        uses.update({word[0] for clause in clauses for word in clause if word})
        for stems, spelling in dict(t for clause in clauses for t in _ending(clause)).items():
            ends[stems] += 1
            spellings[stems][spelling] += 1
            makers[stems].add(_maker(item) or item.id)
    names = _names(read)
    most = max(COMMONEST_SHARE * len(read), SMALL_CATALOGUE)
    return {
        spellings[stems].most_common(1)[0][0]: count
        for stems, count in ends.items()
        # What only one maker says is the name of a line of its products.
        if len(makers[stems]) >= 2
        and count <= most
        and (count < len(read) or count <= 2)
        and ends[stems[-1:]] >= ENDING_SHARE * uses[stems[-1]]
        and names.isdisjoint(stems)
        and (len(stems) > 1 or stems[0] not in _HOLDERS)
    }


def universal(items: Sequence[Item]) -> tuple[str, ...]:
    """Categories that nearly every item has, such as the root of a shop's tree."""
    filed = [item for item in items if item.categories]
    counts = Counter(category for item in filed for category in set(item.categories))
    least = max(UNIVERSAL_SHARE * len(filed), SMALL_CATALOGUE)
    return tuple(sorted(category for category, count in counts.items() if count >= least))


class Vocabulary:
    def __init__(self, derived: Mapping[str, int]) -> None:
        self._known = {words(phrase): phrase for phrase in derived}
        self.nouns = frozenset(stems[-1] for stems in self._known)

    def subject(self, item: Item) -> str | None:
        """What a title says that its item is: the last topic in the first clause that has one."""
        for clause in list(_clauses(item, item.title))[:2] if self._known else ():
            if topics := list(self._topics(clause)):
                return topics[-1]
        return None

    def repeated(self, item: Item) -> list[str]:
        """Topics that the description has, and it or the title has again, commonest first."""
        said, titled = (
            [topic for clause in _clauses(item, text) for topic in self._topics(clause)]
            for text in (_opening(item.description), item.title)
        )
        counts = Counter(said + [topic for topic in set(titled) if topic in said])
        return [topic for topic, times in counts.most_common() if times > 1]

    def _topics(self, clause: "_Clause") -> Iterator[str]:
        known = self._known
        for before, word in pairwise([None, *clause]):
            if word and word[0] in self.nouns:
                pair = known.get((before[0], word[0])) if before else None
                if topic := pair or known.get((word[0],)):
                    yield topic


_Clause = list[tuple[str, str] | None]
"""Each word's stem and spelling; `None` for one that can be no part of a topic."""


def _opening(text: str) -> str:
    return text[:TEXT_READ].rsplit(" ", 1)[0] if len(text) > TEXT_READ else text


def _maker(item: Item) -> tuple[str, ...]:
    return next((item.attributes[name] for name in MAKER_FIELDS if name in item.attributes), ())


def _clauses(item: Item, text: str) -> Iterator[_Clause]:
    """Those that have a telling word, with the item's maker left out."""
    for maker in _maker(item):
        text = text.replace(maker, " 0 ")
    for clause in _CLAUSE_END.split(text[:TEXT_READ]):
        if any(found := list(map(_word, _WORD.findall(clause)))):
            yield found


@lru_cache(maxsize=1 << 16)
def _word(written: str) -> tuple[str, str] | None:
    word = "".join(split(written))
    too_short = len(word) < 3 and word.isascii()
    if too_short or not written.isalpha() or len(word) > 30 or fold(word) in _STOPS:
        return None
    return fold(word), word


def _ending(clause: _Clause) -> Iterator[Term]:
    """The clause's last telling word, alone and with the one before it."""
    for before, word in reversed(list(pairwise([None, *clause]))):
        if word and not _NO_NOUN.fullmatch(word[1]):
            yield (word[0],), word[1]
            if before:
                yield (before[0], word[0]), f"{before[1]} {word[1]}"
            return


def _names(items: Sequence[Item]) -> set[str]:
    """Words that descriptions nearly always write with a capital, inside a sentence."""
    written: Counter[str] = Counter()
    for item in items:
        text = _opening(item.description).replace(item.title, " ")
        written.update(re.findall(r"(?<=[a-z,] )\b[^\W\d_]{3,}\b", " ".join(_prose(text))))
    uses, lower = Counter[str](), Counter[str]()
    for word, count in written.items():
        uses[stem := fold(word.lower())] += count
        lower[stem] += count * word.islower()
    if lower.total() < uses.total() / 2:  # such a language has capitals on its nouns
        return set()
    return {stem for stem, n in uses.items() if n > 1 and lower[stem] < LOWER_CASE_SHARE * n}


def _prose(text: str) -> Iterator[str]:
    """Sentences that are not headings, in which capitals say nothing."""
    for sentence in text.split(". "):
        if sum(map(str.islower, said := sentence.split())) > len(said) / 2:
            yield f"{sentence}."
