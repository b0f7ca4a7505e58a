"""Behaviour: the agents, the implementations of each stage, the minds and the domains."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
