"""BLAS's threads, which cost more than they save on all but large matrices."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[object]:
    """Between two small products the others would spin, and take the cores of other workers."""
    limit: AbstractContextManager[object] = _blas()[0].limit(limits=1)
    return limit


def usual_blas_threads() -> AbstractContextManager[object]:
    """As many as the process began with."""
    libraries, usual = _blas()
    limit: AbstractContextManager[object] = libraries.limit(limits=usual)
    return limit


@cache
def _blas() -> tuple[ThreadpoolController, int]:
    import_module("scipy.linalg")  # it has a BLAS of its own, which must be loaded to be limited
    libraries = ThreadpoolController().select(user_api="blas")
    return libraries, max((each["num_threads"] for each in libraries.info()), default=1)
