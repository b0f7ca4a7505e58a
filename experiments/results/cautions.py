"""What a result rests on, and why agents and interventions may have done less than was meant."""

from collections.abc import Iterator, Mapping, Sequence

from harp.experiments.config.loop import USUAL_PICKINESS, USUAL_PRICE_RESPONSE, LoopSettings
from harp.experiments.config.metrics import label
from harp.experiments.config.settings import Settings
from harp.experiments.config.wording import counted
from harp.protocols import Event
from harp.protocols.catalogue import TERMS
from harp.protocols.results import NO_RANKING
from harp.store.log import Log
from harp.store.runs import RunRecord

_TO_BE_LEARNT = ("rated", "reviewed", "listed", "edited")


def assumptions(settings: Settings, fidelity: Mapping[str, float], has_user_model: bool) -> str:
    """Of a loop's people: what was fitted to a measurement, and what was only assumed."""
    loop, fitted, assumed = settings.loop, [], []
    if not has_user_model:
        return (
            f"Assumed: that people keep to the rules of {label(str(settings.environment['use']))}."
        )
    if rate := fidelity.get("fitted_acceptance"):
        whose = loop.acceptance_of or "the log's impressions"
        whose = whose if isinstance(whose, str) else str(whose["preset"])
        fitted.append(f"skipping, to a first acceptance of {rate:.3g} for {label(whose)}")
    elif loop.user["use"] == "recorded":
        assumed.append("that people take an item whenever they like one")
    else:
        pickiness = loop.pickiness or USUAL_PICKINESS
        assumed.append(
            f"how often people skip (pickiness {pickiness:g}), on which each level rests"
        )
    if (bias := fidelity.get("learnt_position_bias")) is not None:
        fitted.append(f"a position bias of {bias:.2f}, to the log's impressions")
    else:
        bias = loop.position_bias
        assumed.append(f"a position bias of {bias:g}" if bias else "no position bias")
    if loop.price_response is None and "price_response" in fidelity:
        fitted.append(f"{_learnt_response(fidelity)}, to the log's impressions")
    elif "has_prices" in fidelity:
        response = USUAL_PRICE_RESPONSE if loop.price_response is None else loop.price_response
        assumed.append(
            f"a price response of {response:g} (loop.price_response), on which surplus and the "
            "effect of any change of price rest"
        )
    habits = {name: getattr(loop, name) for name in ("drift", "boredom", "patience")}
    assumed += [f"{name} {value:g}" for name, value in habits.items() if value]
    if (rules := settings.environment)["use"] == "shop":
        fitted.append("customers' rates, baskets and repeats, to the log's orders")
        assumed.append(
            f"that {rules['displacing']:.0%} of the items taken from slates displace another "
            "(environment.displacing), and the shop's stock"
        )
    elif settings.environment["use"] != "slates":
        assumed.append(f"the rules of {label(str(settings.environment['use']))}")
    said = {"Fitted": fitted, "Assumed": assumed}
    return " ".join(f"{what}: {'; '.join(parts)}." for what, parts in said.items() if parts)


def _learnt_response(fidelity: Mapping[str, float]) -> str:
    value, low, high = (fidelity[f"price_response{end}"] for end in ("", "_low", "_high"))
    rise = "unit of money" if fidelity["price_response_is_per_unit"] else "doubling"
    return f"a price response of {value:.3g} [{low:.3g}, {high:.3g}] for each {rise}"


def of_agents(record: RunRecord, settings: Settings) -> Iterator[str]:
    """A kind that takes no turn may still answer, so only one that asks for turns is named."""
    for kind, choice in settings.agents.items():
        turns = [phase.turns for phase in record.phases if phase.name == f"{kind} turns"]
        if turns and not any(turns):
            yield f"No {kind} took a turn, since none joined. Its `join` should yield them."
        elif not turns and isinstance(after := choice.get("after"), list) and after:
            wanted = " or ".join(map(str, after)).replace("opening", "round of a closed loop")
            yield f"No {kind} took a turn: before its last phase, this run has no {wanted}."


def of_unused_settings(settings: Settings) -> Iterator[str]:
    if settings.loop.rounds:
        return
    unset, spelled_out = LoopSettings(), LoopSettings(pickiness=USUAL_PICKINESS, position_bias=0)
    unused = [
        f"loop.{name}"
        for name, value in settings.loop
        if value not in (getattr(unset, name), getattr(spelled_out, name))
    ]
    if unused:
        yield (
            f"{' and '.join(unused)} had no effect, since this run has no closed loop. For one, "
            "use `harp simulate`."
        )


def of_poison(record: RunRecord, settings: Settings) -> Iterator[str]:
    has_poisoner = any(phase.name == "poisoner turns" for phase in record.phases)
    if has_poisoner and not (settings.uses_chat or settings.mind):
        yield (
            "The embedded mind obeys no instruction, so this shows where poisoned words go, and "
            "not what a language model would do with them. For that, give --model NAME."
        )


def of_silence(failures: Sequence[str]) -> Iterator[str]:
    """Given why each case failed, if it did."""
    if silent := failures.count(NO_RANKING):
        yield f"A user's agent sent no Ranking to the environment, {counted(silent, 'time')}."


def of_acts(log: Log, settings: Settings) -> Iterator[str]:
    refused: dict[str, list[Event]] = {}
    unlearnt = set[str]()
    for event in log.barrier_events():
        if event.kind == "refused":
            refused.setdefault(event.values["act"], []).append(event)
        elif event.kind == "edited" and TERMS.issuperset(event.values["changes"]):
            continue  # no fitted model reads a price
        elif event.kind in _TO_BE_LEARNT and event.round:
            unlearnt.add(event.kind)
    for act, (first, *rest) in refused.items():
        times, reason = counted(1 + len(rest), "time"), first.values["reason"]
        yield f"The act {act} was refused {times}, first for {first.agent}: {reason}."
    if unlearnt and _is_fitted_once(settings):
        yield (
            f"Items were {' and '.join(sorted(unlearnt))} in the loop, but {settings.preset} was "
            "fitted once, before it. For it to learn of that, set loop.refit_every=1."
        )


def _is_fitted_once(settings: Settings) -> bool:
    changed = (key for each in settings.loop.interventions for key in each.set)
    is_changed = any(not key.startswith("agents") for key in changed)
    is_fitted = settings.understand["rank"]["use"] == "fitted"
    return is_fitted and not (settings.loop.refit_every or is_changed)
