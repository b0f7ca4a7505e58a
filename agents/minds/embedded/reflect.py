"""A user's profile: the phrases that weigh most in the history, corrected by the warm-up."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable

from harp.agents.minds.embedded.terms import liking, share_in, stems, strongest
from harp.graph.text.phrases import wishes
from harp.protocols import ReflectReply, ReflectRequest, Tally
from harp.protocols.catalogue import is_low

MEDIUM = 0.5
"""What an item of the medium band counts for, against a recent one."""
DISTANT_BAND = 3.0
"""What the whole distant band counts for, however long it is."""
KEPT_INTEREST = 0.5
MISSED_TARGET = 0.75
CONFIRMED_TARGET = 0.25
WRONG_PICK = -0.5
REQUESTED = 2.0
UNLISTED = 0.15
"""A phrase of an item's profile that its card lacks, such as a dish that reviews name."""
PASSED_OVER = -0.25


def reflect(request: ReflectRequest) -> ReflectReply:
    weights = _weigh_interests(request)
    interests = strongest(weights, 7)
    primary, secondary = tuple(interests[:4]), tuple(interests[4:])
    unlikely = tuple(sorted((p for p in weights if weights[p] < 0), key=weights.__getitem__)[:3])

    seen = request.history.recent[::-1]
    recent = [each.card for each in seen if not is_low(each.rating)]
    ratings = [each.rating for each in seen if each.rating is not None and not is_low(each.rating)]
    bar = round(statistics.fmean(ratings), 1) if ratings else None
    cities = Counter(each.card.city for each in seen if each.card.city)
    cities.update({tally.name: round(tally.weight) for tally in request.history.medium_cities})
    usual_cities = tuple(city for city, _ in cities.most_common(2))
    # Where nothing recurs, the latest settings are the best guess.
    context = (
        _recurring(card.facts for card in recent)
        or tuple(dict.fromkeys(card.facts[0] for card in recent if card.facts))[:3]
    )

    rules = [
        primary and f"Put {', '.join(primary[:3])} first.",
        (usual_cities or context) and f"Prefer {' or '.join(usual_cities or context)}.",
        unlikely and f"Put {', '.join(unlikely)} last.",
        bar and f"Prefer items rated near {bar:.1f} or above.",
    ]
    return ReflectReply(
        primary_interests=primary,
        secondary_interests=secondary,
        unlikely_interests=unlikely,
        quality_bar=None if bar is None else min(5.0, max(0.0, bar)),
        behavior_pattern=_recurring(card.audience for card in recent),
        city_preference=usual_cities,
        context=context,
        summary=f"Mostly chooses {', '.join(primary)}." if primary else "No clear taste yet.",
        rules=tuple(rule for rule in rules if isinstance(rule, str) and rule)[: request.rule_count],
    )


def _weigh_interests(request: ReflectRequest) -> dict[str, float]:
    weights: defaultdict[str, float] = defaultdict(float)

    def add(phrases: Iterable[str], weight: float) -> None:
        for phrase in phrases:
            weights[phrase] += weight

    def add_band(tallies: Iterable[Tally], weight: float) -> None:
        for tally in tallies:
            weights[tally.name] += weight * tally.weight

    history = request.history
    for seen in reversed(history.recent):
        add(seen.card.categories, seen.weight * liking(seen.rating))
        if seen.profile and not is_low(seen.rating):
            add(seen.profile.serves, seen.weight * liking(seen.rating) * UNLISTED)
    add_band(history.medium_categories, MEDIUM)
    distant = min(MEDIUM, DISTANT_BAND / max(1, history.distant_size))
    add_band(history.distant_categories, distant)
    add_band(history.disliked_categories, distant * liking(0))
    add_band(history.passed_categories, PASSED_OVER)
    add(request.profile.interests if request.profile else (), KEPT_INTEREST)
    for attempt in request.attempts:
        wanted = attempt.target.categories
        if not is_low(attempt.rating):
            add(wanted, CONFIRMED_TARGET if attempt.hit else MISSED_TARGET)
        if attempt.pick and not attempt.hit:
            add((each for each in attempt.pick.categories if each not in wanted), WRONG_PICK)
    if said := stems(wishes(text)[0] for text in (request.instruction, request.persona) if text):
        add([phrase for phrase in weights if share_in(phrase, said) == 1], REQUESTED)
    return weights


def _recurring(lists: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    counts = Counter(phrase for phrases in lists for phrase in phrases)
    return tuple(phrase for phrase, count in counts.most_common(2) if count > 1)
