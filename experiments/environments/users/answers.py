"""What a person says when it is asked about its taste."""

from collections.abc import Callable, Sequence
from statistics import fmean

from harp.experiments.environments.users.skipping import sampled_items
from harp.graph.text.tfidf import stems_of
from harp.protocols import Address, Past
from harp.protocols.keyed import keyed_order

EXAMPLES = 30
"""The items that stand for a category."""
COMMONEST = 30
"""The categories among which it names its best."""
NAMED = 3


def opinion(
    past: Past, appeal: Callable[[Sequence[Address]], Sequence[float]], question: str
) -> str:
    """It likes a category whose items draw it more than the catalogue does on average."""
    categories, words = past.derived(_categories), set(stems_of(question))
    asked = [name for name, (stems, _) in categories.items() if stems and stems <= words]
    usual = fmean(appeal(list(past.world.derived(sampled_items))))
    leads = {
        name: fmean(appeal(categories[name][1])) - usual
        for name in asked or list(categories)[:COMMONEST]
    }
    liked = sorted((name for name in leads if leads[name] > 0), key=lambda name: -leads[name])
    said = []
    if liked:
        said.append(f"I like {', '.join(liked if asked else liked[:NAMED])}.")
    if disliked := [name for name in asked if name not in liked]:
        said.append(f"I do not care for {', '.join(disliked)}.")
    return " ".join(said) or "I could not say."


def _categories(past: Past) -> dict[str, tuple[set[str], list[Address]]]:
    """Each one's words and some of its items, the commonest first."""
    world, items = past.world, dict[str, list[Address]]()
    for item in sorted(world.agents("item"), key=keyed_order(world.seed, "categories")):
        if listing := world.listings.get(item.id):
            for name in listing.categories:
                items.setdefault(name, []).append(item)
    commonest = sorted(items, key=lambda name: -len(items[name]))
    return {name: (set(stems_of(name)), items[name][:EXAMPLES]) for name in commonest}
