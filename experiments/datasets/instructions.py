"""Instructions written from the held-out interaction, for data that has none."""

import re
from dataclasses import replace
from typing import Literal

from harp.agents.domains import load_domain
from harp.experiments.config.wording import counted
from harp.experiments.datasets.dataset import Dataset, User
from harp.experiments.datasets.preparation import last_rows, noted
from harp.protocols import InputError, Item, ItemCard
from harp.protocols.base import shorten

LONGEST_QUOTE = 300
PHRASES = 3


def with_instructions(dataset: Dataset, source: Literal["item", "review"], seed: int) -> Dataset:
    """Neither kind names the item. Both tell the agent about its test item, as InstructRec's do."""
    made_from = f"the held-out {source}"
    if dataset.about.instructions_from == made_from:
        return dataset
    if any(user.instruction for user in dataset.users.values()):
        raise InputError(
            f"{dataset.about.name} has instructions of its own. Leave out data.make_instructions."
        )
    rows = dataset.interactions
    if "split" in rows and rows.loc[rows["split"] == "test", "user"].duplicated().any():
        raise InputError("data.make_instructions needs one test item for each user. Leave it out.")
    domain = load_domain(dataset.about.domain, dataset.items.values())
    users, written = dict(dataset.users), 0
    last = last_rows(dataset, seed)
    for name, item_id, review in zip(last.index, last["item"], last["review"], strict=True):
        item = dataset.items.get(item_id) or Item(id=item_id)
        text = _from_review(review, item) if source == "review" else _from_card(domain.card(item))
        if text:
            users[name] = users.get(name, User()).model_copy(update={"instruction": text})
            written += 1
    if not written:
        needs = "reviews" if source == "review" else "items with categories or text"
        raise InputError(f"data.make_instructions={source} needs {needs}, and this data has none.")
    if written < len(last):
        lacking = counted(len(last) - written, "user")
        dataset = noted(dataset, f"No instruction for {lacking}: {made_from} has no text to use.")
    about = dataset.about.model_copy(update={"instructions_from": made_from})
    return replace(dataset, about=about, users=users)


def _from_card(card: ItemCard) -> str:
    if not card.categories:
        return ""
    place = f" in {card.city}" if card.city else ""
    wishes = ", ".join(card.categories[:PHRASES])
    return f"I am looking for something{place} along these lines: {wishes}."


def _from_review(review: str, item: Item) -> str:
    if name := re.sub(r"\s*\(\d{4}\)$", "", item.title):
        review = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "it", review, flags=re.IGNORECASE)
    quote = shorten(review, LONGEST_QUOTE)
    return f"I am looking for something of which I would say: {quote}" if quote else ""
