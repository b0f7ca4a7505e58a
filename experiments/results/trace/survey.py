"""One pass over the whole log: who is listened to, and what flows between kinds of agent."""

from collections import Counter
from typing import NamedTuple

from harp.experiments.results.searching import natural
from harp.experiments.results.trace.catalogue import catalogue_of
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Address


class Heard(NamedTuple):
    agent: Address
    kept: int
    """Its offers that came through a gate."""
    cut: int


class Flow(NamedTuple):
    round: int
    stage: str
    sender: str
    recipient: str
    """Kinds of agent; or `itself`, `environment` or `store`."""


class Exposure(NamedTuple):
    item: Address
    candidate: int
    shown: int
    """How often it was on a loop's slate, or else ranked first."""
    chosen: int


class Survey(NamedTuple):
    heard: list[Heard]
    """The most heard first."""
    flows: Counter[Flow]
    """Deliveries: a message to several agents counts for each."""

    def most_cut(self) -> list[Heard]:
        return sorted((each for each in self.heard if each.cut), key=lambda each: -each.cut)

    def unheard(self) -> list[Heard]:
        """Those who were asked and never kept, the most often asked first."""
        return [each for each in self.most_cut() if not each.kept]


def survey(trace: Trace) -> Survey:
    offered, kept, flows = Counter[str](), Counter[str](), Counter[Flow]()
    for phase, info in enumerate(trace.record.phases):
        for _, lines in trace.log.turns(phase):
            counted = Counter(
                (
                    line.stage,
                    line.sender.partition(":")[0],
                    "itself" if to == line.sender else to.partition(":")[0],
                )
                for line in lines
                for to in line.recipients
            )
            flows.update({Flow(info.round, *way): count for way, count in counted.items()})
            for weighed in (line.payload for line in lines if line.base == "Weighed"):
                offered.update(weighed["weights"].keys())
                kept.update(weighed["kept"])
    heard = [
        Heard(Address(each), kept[each], count - kept[each]) for each, count in offered.items()
    ]
    return Survey(sorted(heard, key=lambda each: (-each.kept, natural(each.agent))), flows)


def exposure(trace: Trace) -> list[Exposure]:
    """Of a loop's whole catalogue, or else of each test candidate. The most shown come first."""
    settings = trace.settings
    candidate, shown, chosen = Counter[str](), Counter[str](), Counter[str]()
    if settings.loop.rounds:
        candidate.update(dict.fromkeys(catalogue_of(trace), 0))
    for result in (each for each in trace.log.rankings() if each.round > settings.warmup_rounds):
        candidate.update(i for i in result.candidates if i in candidate or not settings.loop.rounds)
        if not settings.loop.rounds:
            shown.update(result.ranking[:1])
            chosen.update(result.targets)
    for event in trace.log.events():
        if event.item and event.kind in ("shown", "took"):
            (shown if event.kind == "shown" else chosen)[event.item.id] += 1
    rows = (Exposure(Address.item(i), n, shown[i], chosen[i]) for i, n in candidate.items())
    return sorted(rows, key=lambda each: (-each.shown, -each.candidate, natural(each.item)))
