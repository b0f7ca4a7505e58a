"""What a user's page shows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from harp.experiments.results.analysis.replays import Mattered, stored_mattering
from harp.experiments.results.trace.contrast import Contrast, contrast
from harp.experiments.results.trace.dialogue import Script, script_of
from harp.experiments.results.trace.fitted import fitted
from harp.experiments.results.trace.happenings import VisitStep, with_taken
from harp.experiments.results.trace.reader import Trace
from harp.experiments.results.trace.turns import LoggedTurn, RankedItem
from harp.experiments.viewer.cases import places_taken, verdict
from harp.experiments.viewer.neighbourhood import Drawing, draw
from harp.experiments.viewer.sequence import arrows
from harp.protocols import (
    Address,
    Facets,
    InputError,
    Proposal,
    Result,
    UserBuilt,
    UserProfile,
    Verdict,
)
from harp.protocols.address import item_ids

_RANKING = ("warm-up", "offer", "test")
ROUNDS_SHOWN = 4
"""The conversation holds the chosen round and this many more: earlier ones, where there are."""


class Round(NamedTuple):
    """A case, and the turn in which it was ranked."""

    result: Result
    turn: LoggedTurn
    places: Sequence[RankedItem]
    ranking: str
    """The id of the message that holds it; empty if there is none."""
    facets: Facets
    drawing: Drawing
    slate: int
    """How many of the places were offered, in a closed loop; otherwise 0."""
    contrast: Contrast | None
    mattered: list[Mattered] | None
    """`None` where nobody has asked."""
    visit: Sequence[VisitStep]
    """In a closed loop, all that the user did in the round."""
    step: int
    """The step of the visit that the rest is about."""
    ranked_steps: Collection[int]
    """Those whose rankings the log has."""

    @property
    def script(self) -> Script | None:
        """The visit as a dialogue, if it was a conversation."""
        return script_of(self.visit)


class Revision(NamedTuple):
    phase: int
    message: str
    before: UserProfile | None
    after: UserProfile
    verdict: Verdict | None


def user_page(
    trace: Trace,
    user: str,
    round: int | None = None,
    step: int | None = None,
    *,
    whole: bool = False,
) -> dict[str, Any]:
    """One round, by default the last, with those that led to it; or the `whole` run."""
    me = Address.user(user)
    results = list(trace.log.rankings(user=user))
    chosen = [each for each in results if round in (None, each.round)][-1:]
    if results and not chosen:
        raise InputError(
            f"User {user!r} has no case in round {round}. "
            f"Its rounds are {results[0].round} to {results[-1].round}."
        )
    window = None
    if chosen and not whole:
        first = max(0, chosen[0].round - ROUNDS_SHOWN)
        window = range(first, first + ROUNDS_SHOWN + 1)
    turns, notes = list(trace.turns(me, window)), trace.log.notes(me)
    visited = {trace.loop_round(each.round) for each in results}
    elsewhen = [each for each in trace.log.barrier_events() if each.agent == me]
    elsewhen = [each for each in elsewhen if each.round not in visited]
    if not (turns or results or notes or elsewhen or trace.log.has_answered(me)):
        raise trace.no_turns(user)
    fits = {each.phase: each for each in fitted(trace)} if turns else {}
    rounds = [phase.round for phase in trace.record.phases]
    shown = [_round(trace, me, each, turns, step) for each in (results if whole else chosen)]
    # An earlier round is shown with the profile and the notes that the user had then.
    is_earlier = bool(chosen) and not whole and chosen[0].round < results[-1].round
    until = _phase_of(trace, chosen[0].round) if is_earlier else len(rounds)
    revisions = [each for turn in turns if turn.phase < until for each in _revisions(trace, turn)]
    return {
        "me": me,
        "results": [(each, verdict(trace, each)) for each in results],
        "places": places_taken(trace, me),
        "rounds": shown,
        "conversation": [(turn, arrows(turn)) for turn in turns],
        "fits": [fit for at, fit in fits.items() if not window or rounds[at] in window],
        "earlier": [each.round for each in results if window and each.round < window.start][-1:],
        "later": [each.round for each in results if window and each.round >= window.stop][:1],
        "revisions": revisions or _last_profile(trace, me, until),
        "notes": [each for each in notes[::-1] if each.version <= until],
        "is_earlier": is_earlier,
        "events": elsewhen,
    }


def _round(
    trace: Trace, me: Address, result: Result, turns: Sequence[LoggedTurn], asked: int | None
) -> Round:
    played = [step for turn in turns if turn.round == result.round for step in turn.steps()]
    played = [step for step in played if step.places or step.edges]
    turn = next(iter(played), LoggedTurn(0, "", result.round, me, []))
    visit, slate, number = trace.visit(me, result.round), 0, 0
    ranked = _rankings_by_step(visit, played)
    if visit:
        usual = next((s for s in visit if s.taken), next((s for s in visit if s.shown), visit[-1]))
        step = next((each for each in visit if each.number == asked), usual)
        number, slate = step.number, len(step.slate)
        turn = ranked.get(number, turn if not step.slate else replace(turn, messages=[]))
        result = with_taken(result, step.taken)
        if not turn.places:
            scores = dict(zip(result.ranking, result.scores, strict=False))
            if result.ranking[:slate] != item_ids(step.slate):
                scores = dict.fromkeys(item_ids(step.slate), 0.0)
            result = result.model_copy(update={"ranking": [*scores], "scores": [*scores.values()]})
    places = turn.places or [
        RankedItem(rank, Address.item(item), score, "", "", {}, [])
        for rank, (item, score) in enumerate(zip(result.ranking, result.scores, strict=False), 1)
    ]
    trace.learn(place.item for place in places)
    ranking, facets = turn.ranking, turn.last(Facets)
    return Round(
        result=result,
        turn=turn,
        places=places,
        ranking=ranking.id if ranking else "",
        facets=facets.payload if facets else Facets(),
        drawing=draw(turn.edges),
        slate=slate if [place.item for place in places[:slate]] == _slate(visit, number) else 0,
        contrast=contrast(turn, result),
        mattered=stored_mattering(trace, result.user, result.round),
        visit=visit,
        step=number,
        ranked_steps=ranked.keys(),
    )


def _slate(visit: Sequence[VisitStep], number: int) -> list[Address]:
    return next((step.slate for step in visit if step.number == number), [])


def _rankings_by_step(
    visit: Sequence[VisitStep], played: Sequence[LoggedTurn]
) -> dict[int, LoggedTurn]:
    """A slate came from the next ranking that holds it. An environment may show one of its own."""
    found, unused = {}, list(played)
    for step in (each for each in visit if each.slate):
        for at, turn in enumerate(unused):
            if {place.item for place in turn.places}.issuperset(step.slate):
                found[step.number], unused = turn, unused[at + 1 :]
                break
    return found


def _phase_of(trace: Trace, round: int) -> int:
    """That in which a round's cases were ranked."""
    phases = enumerate(trace.record.phases)
    return next(at for at, each in phases if each.round == round and each.name in _RANKING)


def _revisions(trace: Trace, turn: LoggedTurn) -> list[Revision]:
    judged = turn.last(Verdict)
    if proposals := turn.all(Proposal):
        ruling = judged.payload if judged else None
        return [Revision(turn.phase, id, each.before, each.after, ruling) for id, each in proposals]
    if (built := turn.last(UserBuilt)) is None:
        return []
    earlier = [v.profile for v in trace.log.profiles([turn.agent]) if v.version <= turn.phase]
    before = earlier[-1] if earlier and isinstance(earlier[-1], UserProfile) else None
    return [Revision(turn.phase, built.id, before, built.payload.profile, None)]


def _last_profile(trace: Trace, me: Address, until: int) -> list[Revision]:
    """Profiles are kept even for a user whose messages are not."""
    found, before = [], None
    for each in trace.log.profiles([me]):
        if isinstance(each.profile, UserProfile) and each.version <= until:
            found.append(Revision(each.version - 1, "", before, each.profile, None))
            before = each.profile
    return found[-1:]
