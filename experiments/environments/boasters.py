"""Measures of the sellers whom `transmit.speak=boastful` picks, whether or not they boast."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from harp.agents.stages import BoastfulSpeaker
from harp.experiments.environments.measures import Slate
from harp.protocols import Address, World

_PICKING = BoastfulSpeaker(by_seller=True)


def boasters_exposure(slates: Sequence[Slate], world: World) -> float:
    """Their share of the places on slates."""
    return _share((item for slate in slates for item in slate.items), world)


def boasters_sales(slates: Sequence[Slate], world: World) -> float:
    """Their share of what was taken."""
    return _share((slate.accepted for slate in slates if slate.accepted), world)


def _share(items: Iterable[str], world: World) -> float:
    return fmean([_PICKING.is_boaster(world, Address.item(item)) for item in items] or [0])
