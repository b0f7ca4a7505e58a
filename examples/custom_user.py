"""A user model of one's own: a creature of habit, who leaves at the first bad item.

harp simulate demo --rounds 5 --users 100 --set loop.user=examples/custom_user.py:Loyalist
harp fidelity demo --set loop.user=examples/custom_user.py:Loyalist
"""

from collections import Counter

from harp.protocols import UserModel


def habits(past):
    """Each user's categories. `past.derived` makes them once."""
    histories = {user: past.world.user(user).history for user in past.world.agents("user")}
    return {
        user: Counter(name for seen in history[-20:] for name in seen.card.categories)
        for user, history in histories.items()
    }


class Loyalist(UserModel):
    keenness: float = 8

    def appeal(self, past, user, items):
        known = past.derived(habits)[user]
        cards = (past.world.item(item).card for item in items)
        shares = (sum(known[name] for name in card.categories) for card in cards)
        return [self.keenness * share / max(1, known.total()) for share in shares]

    def rating(self, past, user, items):
        return [past.world.item(item).card.rating or 3 for item in items]

    def decide(self, visit, drawn):
        return drawn._replace(leave=drawn.leave or drawn.rating == 1)
