"""A run in figures."""

from collections import Counter

from pydantic import Field

from harp.agents.minds.chat.names import parse_model
from harp.experiments.config.settings import Settings
from harp.experiments.environments.measures import is_of_a_round
from harp.experiments.results.failures import by_kind
from harp.experiments.results.statistics.metrics import Scores, metrics_for, score
from harp.protocols import Frozen
from harp.store import Store
from harp.store.runs import RunRecord, Status


class Facts(Frozen):
    """What was known of a run when it began."""

    dataset: str
    digest: str
    benchmark: str
    has_instructions: bool
    instructions_from: str
    users: int
    unevaluable: int
    skipped: dict[str, int]
    versions: dict[str, str]
    fingerprints: dict[str, str]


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
    """Test cases so far, failed ones included. In a closed loop, the users."""
    failed: int
    """Test cases, or a closed loop's slates, that got no ranking."""
    unevaluable: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    references: dict[str, Scores]
    """Random and Popularity, on the same cases."""
    calls: CallCounts
    failures: dict[str, int]
    """Requests with no usable reply, in any phase, by slot."""
    profiled_edges: float | None
    """The share of edges at test time that had a profile at both ends."""
    homophily: dict[str, int]
    """Edges at test time, by tenth of homophily: `0` to `9`."""
    critic: dict[str, int]
    seconds: float
    rounds: tuple[dict[str, int | float], ...] = ()
    """In a closed loop, the state of the population after each round."""
    causes: dict[str, int] = Field(default_factory=dict)
    """The requests of `failures`, by cause."""


def describe_mind(settings: Settings) -> str:
    if settings.mind:
        return f"custom mind {settings.mind}"
    if not settings.uses_chat:
        return "embedded"
    others = "".join(f", {model} for {what}" for what, model in settings.chat.models.items())
    is_native = not settings.base_url and parse_model(settings.model, False).provider
    return f"{settings.model}{others}" + ("" if is_native else f" at {settings.url}")


def summarise(store: Store, record: RunRecord) -> Summary:
    """Of the whole run, or of as much as has been played."""
    if record.summary:
        return Summary.model_validate(record.summary)
    settings, facts = Settings.model_validate(record.settings), Facts.model_validate(record.facts)
    log = store.log(record.id)
    cases = [(r.rank, r.random_rank, r.popularity_rank, r.failure) for r in log.results(final=True)]
    failures = [failure for *_, failure in cases]
    if settings.loop.rounds:
        failures = [r.failure for r in log.results() if r.round > settings.warmup_rounds]
    metrics = metrics_for(whole_catalogue=settings.negatives == "all")
    own = score([rank for rank, *_ in cases], metrics)
    random = score([rank for _, rank, _, _ in cases], metrics)
    popularity = score([rank for _, _, rank, _ in cases], metrics)
    overall: Counter[str] = Counter()
    at_test: Counter[str] = Counter()
    for phase, counts in log.tallies():
        overall.update(counts)
        if phase == len(record.phases) - 1:
            at_test.update(counts)
    spent = store.calls.spending(record.id)
    instruction = settings.instruction_shown if facts.has_instructions else "none"
    if facts.has_instructions and facts.instructions_from:
        instruction += f", made from {facts.instructions_from}"
    return Summary(
        run=record.name,
        status=record.status,
        preset=settings.preset,
        dataset=facts.dataset,
        split=settings.split,
        negatives=settings.negatives,
        mind=describe_mind(settings),
        instruction=instruction,
        users=facts.users if settings.loop.rounds else len(cases),
        failed=sum(map(bool, failures)),
        unevaluable=facts.unevaluable,
        metrics=own.metrics,
        intervals=own.intervals,
        references={"random": random, "popularity": popularity},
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
        rounds=tuple(filter(is_of_a_round, log.artifact_summaries().values())),
        seconds=round(record.seconds, 2),
    )


def _under(prefix: str, counts: Counter[str]) -> dict[str, int]:
    return {
        name.removeprefix(prefix): counts[name]
        for name in sorted(counts)
        if name.startswith(prefix)
    }
