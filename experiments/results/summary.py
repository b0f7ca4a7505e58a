"""A run in figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic import Field

from harp.agents.minds.chat.names import parse_model
from harp.experiments.config.metrics import label
from harp.experiments.config.settings import Budget, Settings
from harp.experiments.config.wording import counted
from harp.experiments.environments.measures import NOT_MEASURES, is_of_a_round
from harp.experiments.results import cautions
from harp.experiments.results.conversations import Conversations, cautions_for, conversations_in
from harp.experiments.results.failures import by_kind
from harp.experiments.results.statistics.metrics import (
    Measures,
    Method,
    Ranked,
    Scores,
    for_references,
    metrics_for,
)
from harp.protocols import Frozen, NeighbourFinder, Result
from harp.store import Store
from harp.store.runs import RunRecord, Status

MOSTLY_REPEATS = 0.75
IDLE_GATE = 0.25
"""The share of cases in which the gate may be unable to act before a result warns of it."""
_AMISS = ("dropped", "empty", "short", "unscored")
HOW_TO_KEEP_STATE = (
    "To keep state, give a recommender observe(slates) or fit(known), and change it only there. "
    "An environment records events in its visits, which run at once, and returns state by settle()."
)


class Facts(Frozen):
    """What was known of a run when it began."""

    dataset: str
    digest: str
    content: str = Field(default_factory=lambda given: given["digest"])
    """The same for data that gives the same results, whatever else was noted as it was read."""
    log_content: str = Field(default_factory=lambda given: given["content"])
    """In a closed loop, the same less any truth or date. A check of the simulator goes by it."""
    benchmark: str
    has_instructions: bool
    instructions_from: str
    users: int
    unevaluable: int
    skipped: dict[str, int]
    versions: dict[str, str]
    fingerprints: dict[str, str]
    has_hearings: bool = False
    """Whether the store lists the turns in which each note was passed on."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    own_split: bool = False
    """Whether the data's own split, or a date, chose the test items."""
    repeats: bool = False
    """Whether choosing an item again is an interaction."""
    items: int = 0
    """How many a ranking could hold."""
    known_users: int = 0
    retry_of: str = ""
    """The run whose failed requests this one tries again; of a chain of them, the first."""
    forked_from: str = ""
    study: str = ""
    """The name that was given to the study that made it."""
    budget: Budget | None = None
    """That of the study or group which made it. Its settings have only what was left of that."""
    kept_state: tuple[str, ...] = ()
    """The variables that the user's code was seen to change as it played."""


class CallCounts(Frozen):
    made: int
    """Replies that this run paid for, unusable ones included."""
    cached: int
    repaired: int
    """Those of `made` that were unusable."""
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """In US dollars; `None` where no price is known."""
    tokens: int = Field(default_factory=lambda of: of["prompt_tokens"] + of["completion_tokens"])
    """All that may have been billed, thinking included."""
    presumed_tokens: int = 0
    """Of those, the ones that no server counted, taken at the most that they could be."""


class Part(Scores):
    """The scores of some of the test cases."""

    cases: int
    references: dict[str, Scores]


class Summary(Frozen):
    run: str
    status: Status
    preset: str
    dataset: str
    split: str
    negatives: str
    mind: str
    instruction: str
    """Where agents saw instructions, and what those were made from if the data had none."""
    users: int
    """Those tested so far, failed ones included. In a closed loop, all who take part."""
    cases: int = Field(default_factory=lambda given: given.get("users", 0))
    """One for each of their test items."""
    failed: int
    """Test cases, or a closed loop's slates, that got no ranking."""
    unevaluable: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    references: dict[str, Scores]
    """Random and Popularity on the same cases; with repeats, also what was bought before."""
    parts: dict[str, Part] = Field(default_factory=dict)
    """With repeats, for the targets that are `repeats`, and for `first_purchases`."""
    calls: CallCounts
    failures: dict[str, int]
    """Requests with no usable reply, in any phase, by slot."""
    profiled_edges: float | None
    """The share of edges at test time that had a profile at both ends."""
    homophily: dict[str, int]
    """Edges at test time, by tenth of homophily: `0` to `9`."""
    critic: dict[str, int]
    seconds: float
    rounds: tuple[dict[str, Any], ...] = ()
    """In a closed loop, each round's measures. `None` is undefined in that round."""
    fidelity: dict[str, int | float] = Field(default_factory=dict)
    """In a closed loop, how its user model does on the real test cases."""
    user_model: str = ""
    """Empty where the environment's own rules decide all that people do."""
    conversations: Conversations | None = None
    assumptions: str = ""
    """In a closed loop, what of its people was fitted to a measurement, and what only assumed."""
    causes: dict[str, int] = Field(default_factory=dict)
    """The requests of `failures`, by cause."""
    warnings: tuple[str, ...] = ()
    """What may mean that the data was misread, cases that were skipped, and an idle gate."""
    notes: tuple[str, ...] = ()
    """The rest of what reading the data assumed or left out."""

    gate_changed: float | None = None
    """The share of the neighbours kept at test time that would not have been with no gate."""
    dropped: int = 0
    """Items that were retrieved and not offered: the user had them, or they were withdrawn."""
    empty: int = 0
    """Slates with no item, though nothing failed."""
    short: int = 0
    """Other slates with fewer items than `loop.slate`."""
    unscored: int = 0
    """Rankings in which the user's recommender had a score for no candidate."""
    unanswered: dict[str, int] = Field(default_factory=dict)
    """Questions of a kind that nobody ever answered, by what was asked of whom."""

    @property
    def agreement(self) -> float | None:
        """How often a loop's user model prefers, in a real test case, what was really chosen."""
        return self.rounds[0].get("agreement") if self.rounds else None

    def describe_cases(self) -> str:
        whose = "" if self.cases == self.users else f" of {counted(self.users, 'user')}"
        return counted(self.cases, f"{self.split} case") + whose


def describe_mind(settings: Settings) -> str:
    if settings.mind:
        return f"custom mind {settings.mind}"
    if not settings.uses_chat:
        return "embedded"
    others = "".join(f", {model} for {what}" for what, model in settings.chat.models.items())
    is_native = not settings.base_url and parse_model(settings.model, False).provider
    return f"{settings.model}{others}" + ("" if is_native else f" at {settings.url}")


def describe_state(variables: Sequence[str]) -> str:
    return (
        f"Your code keeps state ({', '.join(variables[:5])}), so one process plays its turns in "
        f"order, and plays them again to resume or fork. {HOW_TO_KEEP_STATE}"
    )


def measures_of(settings: Settings, facts: Facts) -> Measures:
    usual = metrics_for(whole_catalogue=settings.negatives == "all")
    metrics = tuple(dict.fromkeys([*usual, *map(label, settings.metrics)]))
    return Measures(metrics, facts.items, facts.known_users)


def first_test(record: RunRecord) -> int:
    """The phase at which the test begins; in a closed loop, the last."""
    names = [phase.name for phase in record.phases]
    return names.index("test") if "test" in names else len(names) - 1


class _Rankings:
    """Those of the run and of each reference, gathered user by user."""

    def __init__(self, measures: Measures, settings: Settings, facts: Facts) -> None:
        self._measures, self.users, self.cases = measures, 0, 0
        metrics = for_references(measures.metrics, settings.negatives == "all")
        self._plain = replace(measures, metrics=metrics)
        self._by: dict[Method, list[Ranked]] = {"own": [], "random": [], "popularity": []}
        if facts.repeats:
            self._by["bought_before"] = []

    def add(self, cases: Sequence[Result]) -> None:
        self.users, self.cases = self.users + bool(cases), self.cases + len(cases)
        for by, found in self._by.items():
            found += self._measures.rankings(cases, by)

    def scored(self) -> Part:
        others = {str(by): self._plain.score(each) for by, each in self._by.items() if by != "own"}
        own = self._measures.score(self._by["own"])
        return Part(**dict(own), cases=self.cases, references=others)


def summarise(store: Store, record: RunRecord) -> Summary:
    """Of the whole run, or of as much as has been played."""
    if record.summary:
        return Summary.model_validate(record.summary)
    settings, facts = Settings.model_validate(record.settings), Facts.model_validate(record.facts)
    log = store.log(record.id)
    measures = measures_of(settings, facts)
    everything, repeats, firsts = (_Rankings(measures, settings, facts) for _ in range(3))
    failures = []
    for _, group in groupby(log.results(final=True), lambda result: result.user):
        cases = list(group)
        failures += [case.failure for case in cases]
        everything.add(cases)
        if facts.repeats:
            repeats.add([case for case in cases if case.is_repeat])
            firsts.add([case for case in cases if not case.is_repeat])
    own, parts = everything.scored(), {"repeats": repeats, "first_purchases": firsts}
    overall: Counter[str] = Counter()
    at_test: Counter[str] = Counter()
    amiss: Counter[str] = Counter()
    tested_from = first_test(record)
    for phase, counts in log.tallies():
        overall.update(counts)
        if phase >= tested_from:
            at_test.update(counts)
        if record.phases[phase].round > settings.warmup_rounds:
            amiss.update({name: counts[name] for name in _AMISS if name in counts})
    # Reading every slate is slow, and HARP's own users fail only where a request does.
    if settings.loop.rounds and (_under("failed:", overall) or "user" in settings.agents):
        failures = [r.failure for r in log.results() if r.round > settings.warmup_rounds]
    gate = Counter(_under("gate:", at_test))
    rounds = list(filter(is_of_a_round, log.artifact_summaries().values()))
    fidelity = rounds[0].get("fidelity", {}) if rounds else {}
    has_user_model = "agreement" in rounds[0] if rounds else bool(settings.loop.rounds)
    conversations = conversations_in(log, rounds, settings)
    spent = store.calls.spending(record.id)
    instruction = settings.instruction_shown if facts.has_instructions else "none"
    if facts.has_instructions and facts.instructions_from:
        instruction += f", made from {facts.instructions_from}"
    asked = _under("unanswered:", overall)
    summary = Summary(
        run=record.name,
        status=record.status,
        preset=settings.preset,
        dataset=facts.dataset,
        split=settings.split,
        negatives=settings.negatives,
        mind=describe_mind(settings),
        instruction=instruction,
        users=facts.users if settings.loop.rounds else everything.users,
        cases=facts.users if settings.loop.rounds else len(failures),
        failed=sum(map(bool, failures)),
        unevaluable=facts.unevaluable,
        metrics=own.metrics,
        intervals=own.intervals,
        references=own.references,
        parts={name: part.scored() for name, part in parts.items() if part.cases},
        calls=CallCounts(
            made=spent.calls,
            cached=max(0, overall["answered"] - spent.usable),
            repaired=spent.calls - spent.usable,
            prompt_tokens=spent.prompt_tokens,
            completion_tokens=spent.completion_tokens,
            cost=spent.cost,
            presumed_tokens=spent.presumed_tokens,
        ),
        failures=_under("failed:", overall),
        causes=by_kind(_under("cause:", overall)),
        profiled_edges=at_test["profiled"] / at_test["edges"] if at_test["edges"] else None,
        homophily=_under("homophily:", at_test),
        critic=_under("critic:", overall),
        rounds=_with_every_measure(rounds),
        fidelity=fidelity,
        assumptions=cautions.assumptions(settings, fidelity, has_user_model) if rounds else "",
        user_model=label(str(settings.loop.user["use"])) if has_user_model else "",
        conversations=conversations,
        seconds=round(record.seconds, 2),
        warnings=(
            *facts.warnings,
            *_idle_gate(gate, settings),
            *cautions.of_agents(record, settings),
            *cautions.of_unused_settings(settings),
            *cautions.of_poison(record, settings),
            *cautions.of_silence(failures),
            *cautions.of_acts(log, settings),
            *cautions_for(conversations, rounds),
        ),
        notes=(
            *facts.notes,
            *([describe_state(facts.kept_state)] if facts.kept_state else []),
            *(_stuck(rounds, settings) if has_user_model else ()),
        ),
        gate_changed=gate["changed"] / gate["kept"] if gate["kept"] else None,
        dropped=amiss["dropped"],
        empty=amiss["empty"],
        short=amiss["short"],
        unscored=amiss["unscored"],
        unanswered={what: n for what, n in asked.items() if not overall[f"answered:{what}"]},
    )
    doubts = (*gaps_in([summary]), *_worse_than_chance(summary, settings))
    return summary.model_copy(update={"warnings": (*summary.warnings, *doubts)})


def _with_every_measure(rounds: Sequence[dict[str, Any]]) -> tuple[dict[str, Any], ...]:
    """One that only some rounds gave is undefined in the others."""
    names = dict.fromkeys(name for each in rounds for name in each if name not in NOT_MEASURES)
    filled = (each | {name: each.get(name) for name in names} for each in rounds)
    return tuple({k: v for k, v in each.items() if k != "fidelity"} for each in filled)


def _stuck(rounds: Sequence[dict[str, Any]], settings: Settings) -> Iterator[str]:
    repeats = rounds[-1].get("repeats") if rounds else None
    if repeats and repeats > MOSTLY_REPEATS and settings.loop.remembers:
        yield (
            "In the last round, most of what was shown had been passed over before, and "
            "people remember. To make the recommender move on, set loop.hide_passed=50."
        )


def _worse_than_chance(summary: Summary, settings: Settings) -> Iterator[str]:
    """Of the user's own scores, which may be distances or places."""
    chance = summary.references.get("random")
    if settings.understand["rank"]["use"] != "scores" or not chance or summary.failed:
        return
    best_case = {name: high for name, (_, high) in summary.intervals.items()}
    if below := [n for n, (low, _) in chance.intervals.items() if best_case.get(n, low) < low]:
        yield (
            f"The recommender does worse than chance in {below[0]}. Higher scores are taken as "
            "better: if yours are distances or places, negate them."
        )


def gaps_in(summaries: Sequence[Summary]) -> Iterator[str]:
    """In words, what these runs' code left undone without failing."""
    dropped, empty, short, unscored = (
        sum(getattr(each, name) for each in summaries) for name in _AMISS
    )
    said = []
    if empty:
        said.append(f"{counted(empty, 'slate')} had no item")
    if short:
        said.append(f"{counted(short, 'slate')} had too few items")
    if dropped:
        said.append(
            f"{counted(dropped, 'recommended item')} had to be dropped, being repeated, withdrawn "
            "or the user's already"
        )
    if said:
        yield f"{'; '.join(said)}."
    if unscored:
        yield (
            f"In {counted(unscored, 'ranking')} the recommender scored no candidate, or all alike, "
            "so the order is random. It is asked with ids as text."
        )
    for what, count in sum(
        (Counter(each.unanswered) for each in summaries), Counter[str]()
    ).items():
        yield f"A {what} was sent {counted(count, 'time')}, and nobody answered."


def _idle_gate(gate: Counter[str], settings: Settings) -> list[str]:
    k = settings.transmit["neighbours"].get("k", NeighbourFinder.model_fields["k"].default)
    causes = {
        "few": f"the user had no more than k = {k} neighbours. Lower transmit.neighbours.k",
        "blind": "the user had no profile. Check build.user, and the run's failures",
        "flat": "it left every score as it was. Check the settings of understand.gate",
    }
    if settings.understand["rank"]["use"] == "peers":
        del causes["few"]  # its scores weigh the votes, even where everyone is kept
    idle, commonest = sum(gate[cause] for cause in causes), max(causes, key=gate.__getitem__)
    if idle <= IDLE_GATE * gate["cases"]:
        return []
    return [
        f"The gate could not change who was kept in {idle:,} of {counted(gate['cases'], 'case')}. "
        f"In {gate[commonest]:,}, {causes[commonest]}."
    ]


def _under(prefix: str, counts: Counter[str]) -> dict[str, int]:
    return {
        name.removeprefix(prefix): counts[name]
        for name in sorted(counts)
        if name.startswith(prefix)
    }
