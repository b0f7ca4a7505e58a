"""Takes keys out of what the user's code says, before that is stored or shown."""

import os
import re

MASK = "[key]"
SHORTEST_KEY = 12
_OF_A_KEY = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_IN_A_HEADER = re.compile(rf"(?<=Bearer )[\w.~+/=-]{{{SHORTEST_KEY},}}")


def masked(text: str) -> str:
    for name, value in os.environ.items():
        if _OF_A_KEY.search(name) and len(key := value.strip()) >= SHORTEST_KEY:
            text = text.replace(key, MASK)
    return _IN_A_HEADER.sub(MASK, text)
