"""A variable's value at one moment, which can be compared with a later one, or made again."""

import io
import pickle
import random
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

from harp.experiments.config.code import is_library_class

_CONTAINERS = ("builtins", "collections", "functools", "types")
"""The modules whose classes only hold other things."""
_OF_THE_RUN = ("harp.graph.world", "harp.agents.delivery.turn", "harp.agents.delivery.slots")


class Value:
    """A pickle that never leaves this process. Code, and what no pickle can hold, is shared."""

    def __init__(self, value: object) -> None:
        self._shared: dict[int, object] = {}
        self.data = self._dump(value)
        self.code = [each for each in self._shared.values() if _is_code(each)]

    @property
    def holds_generator(self) -> bool:
        """How far one has got can be neither seen nor copied."""
        return any(isinstance(each, GeneratorType) for each in self._shared.values())

    def copy(self) -> Any:
        return _Unpickler(self.data, self._shared).load()

    def _dump(self, value: object) -> bytes:
        # Most values pickle whole. Of others, the parts that do are kept; or at worst, none.
        for is_shared in (_is_always_shared, _is_shared_or_unpicklable):
            with suppress(Exception):
                return _dumps(value, is_shared, self._shared)
        return _dumps(_Whole(value), _is_always_shared, self._shared)


def is_cached_function(value: object) -> bool:
    return type(value).__name__ == "_lru_cache_wrapper"


class _Whole:
    def __init__(self, value: object) -> None:
        self.value = value


def _is_code(value: object) -> bool:
    return isinstance(value, FunctionType | type | ModuleType) or is_cached_function(value)


def _is_always_shared(value: object) -> bool:
    return _is_code(value) or type(value).__module__ in _OF_THE_RUN or _is_global_generator(value)


def _is_global_generator(value: object) -> bool:
    """As behind `from random import shuffle`. Every library draws from it."""
    if type(value).__name__ == "RandomState":
        import numpy as np

        return value is getattr(np.random.shuffle, "__self__", None)
    return value is getattr(random.random, "__self__", None)


def _is_shared_or_unpicklable(value: object) -> bool:
    """A library's object that holds a lock or a connection is left whole, as a client must be."""
    if _is_always_shared(value):
        return True
    try:
        if is_library_class(type(value)) and type(value).__module__ not in _CONTAINERS:
            _dumps(value, _is_always_shared, {})
        else:
            value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    except Exception:
        return True
    return False


def _dumps(value: object, is_shared: Callable[[object], bool], shared: dict[int, object]) -> bytes:
    class Pickler(pickle.Pickler):
        def reducer_override(self, each: Any) -> Any:
            if isinstance(each, _Whole):
                each = each.value
            elif each is _look_up or each is _view_of:
                return NotImplemented
            elif not is_shared(each):
                return _faithfully(each)
            shared[id(each)] = each
            return _look_up, (id(each),)

    Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def _faithfully(value: Any) -> Any:
    """How to pickle what the usual way would change: a copy has to act as the original does."""
    kind = type(value)
    if kind.__name__ == "ndarray" and type(value.base) is kind and not value.dtype.hasobject:
        base = value.base
        if base.flags.forc and value.size and not base.dtype.hasobject:
            offset = value.ctypes.data - base.ctypes.data
            return _view_of, (base, value.shape, value.dtype, offset, value.strides)
    # One's own `__getstate__` is written for saving, and may leave out what is in use.
    saves_less = "__getstate__" in vars(kind) and not is_library_class(kind)
    if saves_less and hasattr(value, "__dict__") and kind.__bases__ == (object,):
        return object.__new__, (kind,), vars(value), None, None, _set_attributes
    return NotImplemented


def _view_of(base: Any, shape: tuple[int, ...], dtype: Any, offset: int, strides: Any) -> Any:
    return type(base)(shape, dtype, base.ravel(order="K"), offset, strides)


def _set_attributes(value: object, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)


def _look_up(identity: int) -> object:
    """Only its name is used: see `_Unpickler`."""
    raise NotImplementedError


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, shared: dict[int, object]) -> None:
        super().__init__(io.BytesIO(data))
        self._shared = shared

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _look_up.__name__):
            return self._shared.__getitem__
        return super().find_class(module, name)
