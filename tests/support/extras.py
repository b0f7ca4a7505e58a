import os
from importlib.util import find_spec

import pytest


def lacking(reason):
    """Skips a test, except in CI, which installs everything and may pass over nothing."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def need(module, extra):
    if not find_spec(module):
        lacking(f"needs {module}: pip install '.[{extra}]'")
