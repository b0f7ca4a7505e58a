"""Ranking: a weighted sum of what the request says for each candidate."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from harp.agents.minds.embedded.terms import card_stems, era_in, praise, stems
from harp.graph import homophily
from harp.graph.text.phrases import echoed, terms, wishes
from harp.protocols import Candidate, RankReply, RankRequest, Taste, UserProfile
from harp.protocols.requests import WeighedPlace

# One set for all data, rounded from a softmax fit to the dev splits of MovieLens and two Amazon
# sets. Those have no requests or cities, so `request`, `persona`, `city` and `match` follow the
# method's priorities.
WEIGHTS = {
    "request": 12.0,
    "persona": 1.0,
    "interests": 1.3,
    "unlikely": -0.5,
    "setting": 1.3,
    "city": 3.0,
    "match": 1.0,
    "audience": 0.9,
    "rating": 0.5,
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


Clues = Iterator[tuple[str, Clue]]
"""Clues, each with the label of its candidate."""
Stems = Mapping[str, set[str]]


def rank(request: RankRequest) -> RankReply:
    judged = _clues(request)
    weights = {**WEIGHTS, "request": WEIGHTS["request"] * (DECISIVE**request.instruction_decides)}
    worth = {
        label: sorted([(weights[name] * x, saying) for name, x, saying in found], reverse=True)
        for label, found in judged.items()
    }
    totals = {label: math.fsum([value for value, _ in parts]) for label, parts in worth.items()}
    best = max(totals.values(), default=0.0)
    mass = math.fsum(math.exp(total - best) for total in totals.values())
    return RankReply(
        places=tuple(
            WeighedPlace(
                label=label,
                points=_points(judged[label], weights),
                score=round(math.exp(totals[label] - best) / mass, 4),
                reason=_reason(worth[label]),
            )
            for label in sorted(totals, key=lambda label: -totals[label])
        )
    )


def _points(clues: Iterable[Clue], weights: Mapping[str, float]) -> dict[str, float]:
    points: dict[str, float] = {}
    for name, strength, _ in clues:
        points[name] = round(points.get(name, 0) + weights[name] * strength, 3)
    return points


def _clues(request: RankRequest) -> dict[str, list[Clue]]:
    """What speaks for or against each candidate."""
    known = {candidate.label: _stems(candidate) for candidate in request.candidates}
    found: dict[str, list[Clue]] = {label: [] for label in known}
    for label, clue in chain(
        asked_for("request", request.instruction, request.candidates),
        asked_for("persona", request.persona, request.candidates),
        _from_profile(_guiding(request), request.candidates, known),
        _from_standing(request.candidates),
        _from_facets(request.facets, request.candidates, known),
    ):
        found[label].append(clue)
    return found


def _stems(candidate: Candidate) -> set[str]:
    serves = candidate.profile.serves if candidate.profile else ()
    said = [wishes(candidate.says)[0]] if candidate.says else []
    found = card_stems(candidate.card)
    return found | stems((*serves, *said)) if serves or said else found


def _guiding(request: RankRequest) -> UserProfile | None:
    if request.profile is None and (guidance := request.guidance):
        return UserProfile(primary_interests=guidance.likes, unlikely_interests=guidance.dislikes)
    return request.profile


def asked_for(name: str, text: str, candidates: Sequence[Candidate]) -> Clues:
    """How much of what a text asks for, and of what it denies, each candidate has."""
    if not text:
        return
    wanted, unwanted = map(terms, wishes(text))
    known = {c.label: _stems(c) | stems((c.card.blurb, *c.memory)) for c in candidates}
    # A word that most candidates have cannot tell them apart.
    spread = {stem: sum(stem in has for has in known.values()) for stem in (*wanted, *unwanted)}
    idf = {stem: math.log((len(known) + 1) / count) for stem, count in spread.items() if count}
    for said, sign, verb in ((wanted, 1, "fits"), (unwanted, -1, "goes against")):
        for label, has in known.items():
            if met := [stem for stem in said if stem in has]:
                strength = sign * sum(idf[stem] for stem in met) / sum(idf.values())
                saying = f"{verb} the {name} ({_listed(said[stem] for stem in met)})"
                yield label, Clue(name, strength, saying)


def _matched(name: str, wanted: Mapping[str, float], known: Stems, saying: str) -> Clues:
    if not (wanted and known):
        return
    parts = [(phrase, weight, terms(phrase).keys()) for phrase, weight in wanted.items()]
    every, total = {stem for _, _, asked in parts for stem in asked}, sum(wanted.values())
    for label, has in known.items():
        if shared := every & has:
            met = {
                phrase: weight * len(shared.intersection(asked)) / len(asked)
                for phrase, weight, asked in parts
                if weight and not shared.isdisjoint(asked)
            }
            if met:
                yield label, Clue(name, sum(met.values()) / total, f"{saying} ({_listed(met)})")


def _from_profile(me: UserProfile | None, candidates: Sequence[Candidate], known: Stems) -> Clues:
    if me is None:
        return
    interests = dict.fromkeys(me.interests, SECONDARY) | dict.fromkeys(me.primary_interests, 1.0)
    yield from _matched("interests", interests, known, "matches the user's interests")
    unlikely = dict.fromkeys(me.unlikely_interests, 1.0)
    yield from _matched("unlikely", unlikely, known, "has what the user avoids")
    # A decade would count twice, since the facets have the user's period.
    setting = {phrase: 1.0 for phrase in me.context if not phrase[:4].isdecimal()}
    yield from _matched("setting", setting, known, "is in the user's usual setting")
    for each in candidates:
        if me.city_preference and each.card.city and echoed(me.city_preference, (each.card.city,)):
            yield each.label, Clue("city", 1, f"is in the user's city ({each.card.city})")
        if each.profile:
            match = homophily(me, each.profile)
            yield each.label, Clue("match", match, f"its profile matches the user's by {match:.2f}")


def _from_standing(candidates: Sequence[Candidate]) -> Clues:
    for each in candidates:
        count, rating = each.card.count, each.card.rating
        if count:
            saying = f"chosen by {count} user{'s' * (count != 1)}"
            yield each.label, Clue("audience", math.log1p(count), saying)
        if rating is not None:
            trust = max(count, 1) / (max(count, 1) + RATING_PRIOR)
            yield each.label, Clue("rating", trust * (rating - USUAL_RATING), f"rated {rating:.1f}")


def _from_facets(facets: Sequence[Taste], candidates: Sequence[Candidate], known: Stems) -> Clues:
    topics = {}
    for facet in facets:
        if (era := era_in(facet.text)) is None:
            topics[facet.text] = facet.confidence
            continue
        saying = f"is near the facet '{facet.text}'"
        for each in candidates:
            if each.card.year and (near := math.exp(-abs(each.card.year - era) / ERA_YEARS)) > 0.1:
                yield each.label, Clue("era", facet.confidence * near, saying)
    yield from _matched("facets", topics, known, "echoes the facets")
    remembered = {each.label: praise(each.memory) for each in candidates if each.memory}
    yield from _matched("memory", topics, remembered, "its memory echoes the facets")


def _listed(phrases: Iterable[str]) -> str:
    return ", ".join(list(phrases)[:4])


def _reason(parts: list[tuple[float, str]]) -> str:
    good = "; ".join([saying for value, saying in parts[:4] if value > 0])
    bad = "; ".join([saying for value, saying in parts if value < -0.05])
    text = "; but ".join(filter(None, [good or "nothing in the request speaks for it", bad]))
    return text[0].upper() + text[1:] + "."
