"""Why requests to a mind failed."""

import re
from collections import Counter
from collections.abc import Mapping


def kind_of(cause: str) -> str:
    """A cause, less what differs from one call to the next."""
    if cause.startswith("The reply stayed unusable") and not re.search("cut off|filtered", cause):
        return "The reply stayed unusable"
    return re.sub(r"(?<!answered )(?<!\S)\S*\d\S*", "#", cause)[:160]


def by_kind(causes: Mapping[str, int]) -> dict[str, int]:
    """Counts, the largest first, each under the words of one cause of its kind."""
    examples: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cause in sorted(causes):
        counts[examples.setdefault(kind_of(cause), cause)] += causes[cause]
    return dict(counts.most_common())
