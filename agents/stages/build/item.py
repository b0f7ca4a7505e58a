"""Build, for items."""

from collections.abc import Iterable
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt

from harp.graph.text.phrases import Words, words
from harp.protocols import CHANNELS, Asker, Dossier, Found, ItemBuilder, ItemProfile, Quality

_PLACES = {channel: at for at, channel in enumerate(CHANNELS)}


class RuleProfile(ItemBuilder):
    """Reads metadata and reviews by the domain's rules, with no model call."""

    min_ratings: NonNegativeInt = 10
    """With fewer ratings than this, an item's quality is inconsistent."""
    high_rating: float = 4.0
    most_phrases: PositiveInt = 16
    """For each channel, so that a much-reviewed item does not come to match everyone."""

    async def build(self, dossier: Dossier, mind: Asker) -> ItemProfile:
        return self.assemble(dossier, dossier.phrases)

    def assemble(self, dossier: Dossier, phrases: Iterable[Found]) -> ItemProfile:
        """R3, and R4: a phrase stays in the first channel that has it."""
        quality, basis = self._quality(dossier)
        found = [*phrases, *([Found("quality", quality.value, basis)] if quality else [])]
        taken: set[Words] = set()
        kept: dict[str, list[str]] = {channel: [] for channel in CHANNELS}
        sources: dict[str, str] = {}
        room = self.most_phrases
        for channel, phrase, source in sorted(found, key=lambda each: _PLACES[each[0]]):
            if (key := words(phrase)) not in taken and len(kept[channel]) < room:
                taken.add(key)
                kept[channel].append(phrase)
                sources[phrase] = source
        return ItemProfile(
            serves=tuple(kept["preference"]),
            quality_signal=quality,
            context=tuple(kept["context"]),
            audience=tuple(kept["audience"]),
            city=dossier.card.city.lower(),
            sources=sources,
        )

    def _quality(self, dossier: Dossier) -> tuple[Quality | None, str]:
        mean, count = dossier.card.rating, dossier.rating_count
        if mean is None:
            return None, ""
        basis = f"mean rating {mean:.1f} from {count}"
        if count < self.min_ratings:
            return Quality.INCONSISTENT, basis
        return (Quality.HIGH if mean >= self.high_rating else Quality.AVERAGE), basis


class NoItemProfile(ItemBuilder):
    """Items have no profile."""

    off: ClassVar[bool] = True

    async def build(self, dossier: Dossier, mind: Asker) -> None:
        return None
