"""Makes the mind that a run's settings name."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from harp.agents.guards import stage_errors
from harp.agents.minds.chat.names import OBJECT
from harp.agents.minds.chat.routes import routes
from harp.agents.minds.embedded import EmbeddedMind
from harp.experiments.config import registry
from harp.experiments.config.pairings import check_paired
from harp.experiments.config.settings import Budget, Settings
from harp.experiments.config.slots import check_available, own_code, require_extra
from harp.experiments.gateway.ledger import Account
from harp.experiments.gateway.prices import cost_of
from harp.experiments.gateway.retries import RetryingGateway
from harp.protocols import InputError, Mind
from harp.protocols.gateway import Tokens

MindMaker = Callable[[Settings, Account], Mind]


def make_mind(settings: Settings, account: Account) -> Mind:
    if settings.mind:
        kind = registry.load("mind", settings.mind, Mind)  # type: ignore[type-abstract]
        with stage_errors("mind", kind, "its creation"):
            return kind()
    if not settings.uses_chat:
        return EmbeddedMind()
    from harp.agents.minds.chat.mind import ChatMind
    from harp.agents.minds.chat.question import Questions

    questions = Questions(settings.model, settings.url, settings.chat, settings.replicate)
    return ChatMind(questions, RetryingGateway(account, settings))


def lanes_for(settings: Settings) -> int:
    """How many turns are under way at once."""
    # Spare turns keep every slot for a call busy while others compute, up to a phase's last call.
    if settings.uses_chat:
        return 2 * settings.concurrency
    return settings.concurrency if settings.mind else 1  # the embedded mind never waits


def check_mind(settings: Settings) -> None:
    """Refuses, before anything is read or stored, a mind or a method that could not work."""
    check_available(settings)
    if settings.cluster:
        require_extra("cluster", "--cluster")
    if settings.mind and settings.budget != Budget():
        raise InputError(
            "A budget cannot hold a mind of your own, whose calls HARP does not see. Give a "
            "LangChain chat model as `model` instead, or go without: --budget none."
        )
    if not settings.uses_chat:
        return
    from harp.agents.minds.chat.provider import check_transport

    check_paired(settings)
    for model, route in routes(settings.model, settings.url, settings.chat).items():
        check_transport(route, settings.chat)
        if settings.budget.dollars is not None and cost_of(settings, model, Tokens()) is None:
            raise InputError(
                f"No price is known for {model!r} at its host and tier, so a budget in dollars "
                "cannot be kept. Give it in tokens (--budget 2M), or the dollars for a million "
                "tokens: --set 'chat.prices.all={input=0.15, output=0.6}'."
            )


def budget_guard(settings: Settings) -> AbstractContextManager[None]:
    if settings.budget == Budget() or not own_code(settings):
        return nullcontext()
    from harp.experiments.gateway.other_models import no_other_models

    return no_other_models("a budget")


def stays_in_process(settings: Settings) -> bool:
    """A model that was given as an object holds connections and keys, so no worker is sent it."""
    models = [settings.model, *settings.chat.models.values()]
    return settings.uses_chat and any(each.startswith(f"{OBJECT}:") for each in models)
