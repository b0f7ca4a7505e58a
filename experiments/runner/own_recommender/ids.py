"""Whether a recommender speaks of the users and items that the data has."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from harp.experiments.config.wording import counted
from harp.experiments.environments.replay import Replay
from harp.graph.world import GraphWorld
from harp.protocols import Address, InputError

EXAMPLES = 3


class KnownIds:
    def __init__(self, environment: Replay, world: GraphWorld) -> None:
        self._environment, self._world = environment, world

    @cached_property
    def items(self) -> list[str]:
        """The catalogue."""
        return sorted(item.id for item in self._environment.split.catalogue)

    def has_item(self, id: str) -> bool:
        return id in self._catalogue or self._world.knows(Address.item(id))

    def misspelt_item(self, id: str) -> str | None:
        """The item that an unknown id is another spelling of, as 7 and 7.0 are of 007."""
        return self._spellings.get(_plain(id))

    def check_table(self, table: Mapping[str, Mapping[str, float]]) -> list[str]:
        """Refuses ids that are spelled otherwise, and returns warnings of any other that is odd."""
        users = {user.id for user in self._world.agents("user")}
        scored = {item for each in table.values() for item in each}
        items = self._catalogue | set(filter(self.has_item, scored))
        _check_spelling("user", table.keys(), users)
        _check_spelling("item", scored, items)
        said = []
        if strange := sorted(scored - items):
            said.append(
                f"The data lacks {len(strange):,} of the table's {counted(len(scored), 'item')}, "
                f"such as {_some(strange)}. Their scores are not used."
            )
        if absent := [user.id for user in self._environment.users if user.id not in table]:
            said.append(
                f"The table has no score for {counted(len(absent), 'user')}, such as "
                f"{_some(absent)}. It leaves their candidates in a random order."
            )
        return said

    @cached_property
    def _catalogue(self) -> set[str]:
        return set(self.items)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {_plain(id): id for id in self.items}


def _check_spelling(kind: str, theirs: Collection[str], ours: set[str]) -> None:
    strange = sorted(id for id in theirs if id not in ours)
    missed = {_plain(id): id for id in ours if id not in theirs}
    if misspelt := [id for id in strange if _plain(id) in missed]:
        raise InputError(
            f"{len(strange):,} of the {len(theirs):,} {kind} ids in the table of scores are not in "
            f"the data, such as {_some(misspelt)}. The data has "
            f"{_some(missed[_plain(id)] for id in misspelt)}. Spell them alike: read and write "
            "ids as text."
        )
    if len(strange) == len(theirs):
        raise InputError(
            f"No {kind} in the table of scores is in the data. Its ids look like "
            f"{min(theirs, default='')!r}, and the data's like {min(ours)!r}. Spell them alike."
        )


def _plain(id: str) -> str:
    """Less what a spreadsheet or a number type changes."""
    return re.sub(r"\.0+$", "", id.strip().casefold()).lstrip("0")


def _some(ids: Iterable[str]) -> str:
    return ", ".join(repr(id[:40]) for id in list(ids)[:EXAMPLES])
