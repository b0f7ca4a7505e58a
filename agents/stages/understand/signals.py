"""The signals that harp-plus weighs: what each says, and its weight until one is fitted."""

from typing import NamedTuple


class Signal(NamedTuple):
    prior: float
    saying: str


# The priors are near the mean of fits to the dev splits of MovieLens and two Amazon sets. Those
# have no requests, and no fit may see one, so `request` keeps a weight by which it leads.
SIGNALS = {
    "popularity": Signal(0.25, "many users have it"),
    "overlap": Signal(0.2, "its audience overlaps with the user's recent items"),
    "kinship": Signal(0.75, "it belongs to the same circle as the user's recent items"),
    "company": Signal(0.25, "others' histories have it beside the user's items"),
    "follows": Signal(0.25, "it tends to follow the user's recent items"),
    "beside": Signal(0.3, "others chose it just before or after the user's latest items"),
    "topic": Signal(0.5, "it is on the topics of the user's recent items"),
    "categories": Signal(1.4, "it is filed with the user's recent items"),
    "twin": Signal(1.2, "its text is close to that of one of the user's items"),
    "audience_taste": Signal(3.7, "its audience likes what the user likes"),
    "current": Signal(0.25, "others chose it at about the user's last known time"),
    "unreleased": Signal(-3.0, "it came out after the user's last known time"),
    "era": Signal(0.15, "it is from the period of the user's recent items"),
    "fresh": Signal(1.1, "it was new at the user's last known time"),
    "fame_fit": Signal(0.25, "it is about as well known as the user's recent items"),
    "rating": Signal(0.5, "it is well rated"),
    "rating_fit": Signal(1.7, "its rating is like those of the user's recent items"),
    "niche_topic": Signal(2.2, "it is little known, and on the user's topics"),
    "niche_twin": Signal(2.7, "it is little known, and much like one of the user's items"),
    "niche_era": Signal(0.45, "it is little known, and from the user's period"),
    "vouched": Signal(0.1, "neighbouring users vouch for it"),
    "peers_liked": Signal(0.6, "the peers who were asked had it and liked it"),
    "peers_near": Signal(0.3, "peers took it at about the same time as the user's latest items"),
    "preference": Signal(0.5, "it serves the user's interests"),
    "quality": Signal(0.0, "it meets the user's quality bar"),
    "context": Signal(0.1, "it is in the user's usual setting"),
    "audience": Signal(0.1, "it suits the user's habits"),
    "meaning": Signal(2.0, "its meaning is near that of the user's recent items"),
    "request": Signal(15.0, "it fits the request"),
    "request_meaning": Signal(10.0, "its meaning is near the request's"),
    "recommender": Signal(1.0, "the outside recommender scores it high"),
    "mind": Signal(0.3, "the mind ranks it high"),
}


def prior(name: str) -> float:
    """A signal from an outside stage counts for nothing until it is fitted."""
    return SIGNALS[name].prior if name in SIGNALS else 0.0


def saying(name: str) -> str:
    return SIGNALS[name].saying if name in SIGNALS else f"its {name} is high"
