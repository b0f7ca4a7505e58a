"""Using HARP: datasets, runs, studies and their analysis.

`__init__.pyi` lists the names. Each is imported when first used, so that `harp --help` is quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
