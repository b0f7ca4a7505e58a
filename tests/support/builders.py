"""Short ways to make what stages and minds are given."""

import asyncio

import pandas as pd

from harp.agents.minds.embedded import EmbeddedMind
from harp.experiments.datasets.dataset import About, Dataset
from harp.protocols import Address, Candidate, Description, ItemCard, Offer


def offer(sender, base=1.0, profile=None, text=""):
    return Offer(
        sender=Address(sender), base=base, profile=profile, description=Description(text=text)
    )


def card(title="Film", *categories, **more):
    return ItemCard(title=title, categories=categories, **more)


def candidates(*cards):
    return tuple(Candidate(label=f"C{at}", card=each) for at, each in enumerate(cards, 1))


def ask(request):
    return asyncio.run(EmbeddedMind().ask(request))


def dataset(histories, *, same_time=False, **more):
    """From {user: items, oldest first}."""
    rows = [
        (user, str(item), 0 if same_time else step, float("nan"), "")
        for user, items in histories.items()
        for step, item in enumerate(items)
    ]
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "rating", "review"])
    return Dataset(About(name="made-up"), frame, **more)


def payloads(messages, kind):
    return [message.payload for message in messages if isinstance(message.payload, kind)]
