"""Sync: what is written to memories once a warm-up target is revealed."""

from typing import ClassVar

from pydantic import Field, PositiveInt

from harp.agents.stages import wording
from harp.protocols import Lesson, Remembered, Rememberer, RememberRequest, Turn, Write
from harp.protocols.base import shorten
from harp.protocols.catalogue import is_low


class NoteMemory(Rememberer):
    """Adds a note to the memories of the user, the item and some of the kept neighbours."""

    rewrite: ClassVar[bool] = False

    neighbours: int = Field(default=8, ge=0, le=16)
    """How many neighbours may be written to."""
    note_length: PositiveInt = 240
    """In characters."""
    change_profile: bool = False
    """Whether interests that the mind notices are added to the user's profile at once."""

    async def remember(self, turn: Turn, lesson: Lesson) -> Remembered:
        reply = await turn.ask(
            RememberRequest(
                target=lesson.target.card,
                rating=lesson.outcome.rating,
                review=wording.opening(lesson.outcome.review),
                facets=wording.tastes(lesson.facets),
                memory=wording.texts(turn.me.memory),
                item_memory=wording.texts(lesson.target.notes),
                neighbours=wording.neighbours(turn, lesson.kept),
                most_neighbours=self.neighbours,
                rewrite=self.rewrite,
                with_interests=self.change_profile and turn.me.profile is not None,
            )
        )
        who = wording.label_neighbours(lesson.kept)
        spread = {
            who[each.neighbour]: each.note
            for each in reply.neighbour_notes
            if each.neighbour in who
        }
        notes = [(turn.me.address, reply.user_note), (lesson.target.sender, reply.item_note)]
        notes += list(spread.items())[: self.neighbours]
        writes = [
            Write(to=to, text=shorten(text, self.note_length), replace=self.rewrite)
            for to, text in notes
            if text.strip()
        ]
        profile = turn.me.profile
        if not (self.change_profile and profile) or is_low(lesson.outcome.rating):
            return Remembered(writes)
        added = tuple(p for p in wording.phrases(reply.new_interests) if p not in profile.interests)
        secondary = {"secondary_interests": (*added, *profile.secondary_interests)[:3]}
        return Remembered(writes, profile.model_copy(update=secondary) if added else None)


class RewrittenMemory(NoteMemory):
    """Has the mind rewrite each of those memories whole, as the paper's prompt does."""

    rewrite: ClassVar[bool] = True

    note_length: PositiveInt = 600
    """In characters."""


class NoMemory(Rememberer):
    """Nothing is remembered."""

    off: ClassVar[bool] = True

    async def remember(self, turn: Turn, lesson: Lesson) -> Remembered:
        return Remembered()
