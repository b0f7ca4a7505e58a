"""Ranking: a weighted sum of what the request says for each candidate."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from harp.agents.minds.embedded.terms import card_stems, era_in, share_in, stems
from harp.graph import homophily
from harp.graph.phrases import terms
from harp.protocols import Candidate, Place, RankReply, RankRequest, UserProfile

# One set for all data, rounded from a softmax fit to the dev splits of MovieLens and two Amazon
# sets. Those have no requests: `request`, `persona` and `match` follow the method's priorities.
WEIGHTS = {
    "request": 12.0,
    "persona": 1.0,
    "interests": 1.6,
    "unlikely": -0.5,
    "setting": 0.5,
    "match": 1.0,
    "audience": 0.8,
    "rating": 0.7,
    "facets": 1.7,
    "era": 3.4,
    "memory": 0.8,
}
DECISIVE = 10
"""How much more the request counts when it decides."""
SECONDARY = 0.5
ERA_YEARS = 6
USUAL_RATING = 3.5
RATING_PRIOR = 5


class Clue(NamedTuple):
    name: str
    strength: float
    saying: str


def rank(request: RankRequest) -> RankReply:
    judged = {label: list(found) for label, found in clues(request).items()}
    weights = {**WEIGHTS, "request": WEIGHTS["request"] * (DECISIVE**request.instruction_decides)}
    worth = {
        label: sorted(((weights[c.name] * c.strength, c.saying) for c in found), reverse=True)
        for label, found in judged.items()
    }
    totals = {label: math.fsum(value for value, _ in parts) for label, parts in worth.items()}
    best = max(totals.values(), default=0.0)
    mass = math.fsum(math.exp(total - best) for total in totals.values())
    return RankReply(
        places=tuple(
            Place(
                label=label,
                score=round(math.exp(totals[label] - best) / mass, 4),
                reason=_reason(worth[label]),
            )
            for label in sorted(totals, key=lambda label: -totals[label])
        )
    )


def clues(request: RankRequest) -> dict[str, Iterable[Clue]]:
    """What speaks for or against each candidate."""
    known = {candidate.label: _stems(candidate) for candidate in request.candidates}
    in_full = {
        c.label: known[c.label] | stems((c.card.blurb, *c.memory)) for c in request.candidates
    }
    # A word that most candidates have cannot tell them apart.
    spread = Counter(stem for found in in_full.values() for stem in found)
    rarity = {stem: math.log((len(known) + 1) / count) for stem, count in spread.items()}
    return {
        candidate.label: (
            *_asked_for("request", request.instruction, in_full[candidate.label], rarity),
            *_asked_for("persona", request.persona, in_full[candidate.label], rarity),
            *_from_profile(_guiding(request), candidate, known[candidate.label]),
            *_from_standing(candidate),
            *_from_facets(request, candidate, known[candidate.label]),
        )
        for candidate in request.candidates
    }


def _stems(candidate: Candidate) -> set[str]:
    return card_stems(candidate.card) | stems(candidate.profile.serves if candidate.profile else ())


def _guiding(request: RankRequest) -> UserProfile | None:
    if request.profile is None and (guidance := request.guidance):
        return UserProfile(primary_interests=guidance.likes, unlikely_interests=guidance.dislikes)
    return request.profile


def _asked_for(
    name: str, text: str, known: set[str], rarity: Mapping[str, float]
) -> Iterator[Clue]:
    wanted = terms(text)
    if met := [stem for stem in wanted if stem in known]:
        strength = sum(rarity[stem] for stem in met) / sum(rarity.get(stem, 0) for stem in wanted)
        yield Clue(name, strength, f"fits the {name} ({_listed(wanted[stem] for stem in met)})")


def _matched(
    name: str, wanted: Mapping[str, float], known: set[str], saying: str
) -> Iterator[Clue]:
    met = {phrase: weight * share_in(phrase, known) for phrase, weight in wanted.items()}
    if found := [phrase for phrase in met if met[phrase]]:
        strength = sum(met.values()) / sum(wanted.values())
        yield Clue(name, strength, f"{saying} ({_listed(found)})")


def _from_profile(me: UserProfile | None, candidate: Candidate, known: set[str]) -> Iterator[Clue]:
    if me is None:
        return
    interests = dict.fromkeys(me.interests, SECONDARY) | dict.fromkeys(me.primary_interests, 1.0)
    yield from _matched("interests", interests, known, "matches the user's interests")
    unlikely = dict.fromkeys(me.unlikely_interests, 1.0)
    yield from _matched("unlikely", unlikely, known, "has what the user avoids")
    setting = dict.fromkeys((*me.context, *me.city_preference), 1.0)
    yield from _matched("setting", setting, known, "is in the user's usual setting")
    if candidate.profile:
        match = homophily(me, candidate.profile)
        yield Clue("match", match, f"its profile matches the user's by {match:.2f}")


def _from_standing(candidate: Candidate) -> Iterator[Clue]:
    count, rating = candidate.card.count, candidate.card.rating
    if count:
        yield Clue("audience", math.log1p(count), f"chosen by {count} user{'s' * (count != 1)}")
    if rating is not None:
        trust = max(count, 1) / (max(count, 1) + RATING_PRIOR)
        yield Clue("rating", trust * (rating - USUAL_RATING), f"rated {rating:.1f}")


def _from_facets(request: RankRequest, candidate: Candidate, known: set[str]) -> Iterator[Clue]:
    topics = {}
    for facet in request.facets:
        if (era := era_in(facet.text)) is None:
            topics[facet.text] = facet.confidence
        elif year := candidate.card.year:
            closeness = math.exp(-abs(year - era) / ERA_YEARS)
            if closeness > 0.1:
                yield Clue("era", facet.confidence * closeness, f"is near the facet '{facet.text}'")
    yield from _matched("facets", topics, known, "echoes the facets")
    yield from _matched("memory", topics, stems(candidate.memory), "its memory echoes the facets")


def _listed(phrases: Iterable[str]) -> str:
    return ", ".join(list(phrases)[:4])


def _reason(parts: list[tuple[float, str]]) -> str:
    good = "; ".join(saying for value, saying in parts[:4] if value > 0)
    bad = "; ".join(saying for value, saying in parts if value < -0.05)
    text = "; but ".join(filter(None, [good or "nothing in the request speaks for it", bad]))
    return text[0].upper() + text[1:] + "."
