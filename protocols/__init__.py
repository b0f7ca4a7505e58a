"""The language of HARP: profiles, messages, requests, and the interfaces of stages and minds."""

import lazy_loader

# Lazily, so that `harp --help` builds no model.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
