"""A run's settings as an earlier format stored them, in today's terms."""

import json


def current_settings(stored: str) -> str:
    settings = json.loads(stored)
    # Format 1 had one user model, so did not name it.
    settings["loop"].setdefault("user", {"use": "fixed"})
    return json.dumps(settings)
