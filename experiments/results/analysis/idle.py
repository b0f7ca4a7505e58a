"""Why a change that made no difference could not have made one."""

from collections.abc import Iterator, Sequence

from harp.experiments.config.pacing import is_among
from harp.experiments.results.analysis.differences import Change, later_settings
from harp.experiments.results.groups import Member

_OF_WHAT_IS_SAID = ("transmit.speak", "transmit.evidence", "agents.item", "build.item")
_OF_WHAT_IS_HEARD = (
    *("build.user", "transmit.neighbours", "transmit.describe", "understand.gate"),
    *("understand.facets", "sync.remember", "sync.reflect", "sync.critic", "loop.reflect_every"),
)
_OF_A_USER_MODEL = (
    *("loop.slate", "loop.user", "loop.pickiness", "loop.position_bias", "loop.drift"),
    *("loop.boredom", "loop.patience", "loop.remembers"),
)
_GOES_BY = {
    "fitted": "its model's scores",
    "userknn": "the histories of the nearest users",
    "scores": "your scores",
    "off": "the order in which the candidates come",
    "popularity": "the count of users that each item states",
}
"""The shipped rankers that read little or nothing."""


def why_idle(a: Member, b: Member, changes: Sequence[Change]) -> tuple[str, ...]:
    """Of two runs with the same figures."""
    if not changes:
        return ("Their settings are the same.",)
    is_of_slates = b.settings.environment["use"] == "slates"
    reasons = [
        *(f"nobody answered the {what}" for what in b.summary.unanswered),
        *_by_settings(b, [change.setting.rpartition(", ")[2] for change in changes]),
        *(_by_slates(a, b) if b.settings.loop.rounds and is_of_slates else ()),
    ]
    return tuple(f"None was possible: {reason}." for reason in reasons)


def _by_settings(run: Member, changed: Sequence[str]) -> Iterator[str]:
    settings = run.settings

    def touches(*names: str) -> bool:
        return any(is_among(name, names) or name in _stages_of(names) for name in changed)

    is_conversation = any(each.get("conversations") for each in run.summary.rounds)
    if touches("understand.ask") and not is_conversation:
        yield "an agent questions its person only in a conversation (see environment=conversation)"
    if is_conversation and any(is_among(name, _OF_A_USER_MODEL) for name in changed):
        yield "a conversation goes by its own settings, such as environment.slate"
    later = [key for _, key, _ in later_settings(settings)]
    if any(key.startswith("environment.") for key in later) and touches("environment"):
        yield "a fork keeps the environment's state, so a setting that only `start` reads is lost"
    if any(
        is_among(key, ("preset", "recommender", "understand.rank", "sync.fit")) for key in later
    ):
        return  # the stored settings no longer say what ranks
    ranker = str(settings.understand["rank"]["use"])
    if ranker in _GOES_BY and not touches("understand.rank"):
        blind = f"the ranker, `{ranker}`, goes by {_GOES_BY[ranker]} alone"
        if touches(*_OF_WHAT_IS_SAID):
            yield f"{blind}, and nobody reads the pitch"
        elif touches(*_OF_WHAT_IS_HEARD) or (touches("without") and not _may_act(run)):
            yield f"{blind}, and reads no neighbour, profile or memory"
    elif touches("understand.gate") and settings.transmit["neighbours"]["use"] == "off":
        yield "transmit.neighbours is off, so the gate has nobody to weigh"
    if touches("transmit.retrieve") and not settings.loop.rounds and settings.negatives != "all":
        yield "these cases come with their candidates, so nothing is retrieved (see negatives=all)"
    if set(changed) == {"loop.refit_every"} and settings.sync["fit"]["use"] == "off":
        yield "this method fits nothing, so has nothing to fit again"


def _may_act(run: Member) -> bool:
    """Whether some agent has turns in which to change the world, which any ranker may see."""
    return any(phase.name.endswith(" turns") for phase in run.record.phases)


def _stages_of(slots: Sequence[str]) -> set[str]:
    return {slot.partition(".")[0] for slot in slots} - {"understand", "loop", "agents"}


def _by_slates(a: Member, b: Member) -> Iterator[str]:
    size, first = b.settings.loop.slate, b.settings.warmup_rounds + 1
    is_reordered = differs_below = False
    with a.run.traced() as ours, b.run.traced() as theirs:
        for old in ours.log.rankings():
            new = theirs.log.result(old.user, old.round) if old.round >= first else None
            if new is None or new.ranking == old.ranking:
                continue
            if set(new.ranking[:size]) != set(old.ranking[:size]):
                return
            is_reordered |= new.ranking[:size] != old.ranking[:size]
            differs_below = True
    bias = b.settings.loop.position_bias or b.summary.fidelity.get("learnt_position_bias")
    if is_reordered and not bias:
        yield "only the order of slates changed, and nobody heeds position (loop.position_bias=0)"
    elif differs_below and not is_reordered:
        yield f"the rankings changed only below the slate, whose {size} places are all that is seen"
