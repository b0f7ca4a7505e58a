import os
from importlib.util import find_spec

import pytest


def lacking(reason):
    """Skips a test, except under .ci/run, which installs everything and may pass over nothing."""
    (pytest.fail if os.environ.get("NOTHING_SKIPPED") else pytest.skip)(reason)


def need(module, extra):
    if not find_spec(module):
        lacking(f"needs {module}: pip install '.[{extra}]'")
