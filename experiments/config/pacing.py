"""The settings that say how a run is carried out, and change none of its results."""

CHANGEABLE_ON_RESUME = (
    *("base_url", "budget", "concurrency", "workers", "cluster", "cohort"),
    *("chat.key_variable", "chat.azure_version"),
    *("chat.timeout", "chat.retries", "chat.repairs", "chat.backoff", "chat.patience"),
    *("chat.requests_per_minute", "chat.tokens_per_minute", "chat.prices", "chat.output"),
    *("chat.stop_early", "chat.langsmith"),
)


def is_among(setting: str, names: tuple[str, ...]) -> bool:
    """Whether it is one of them, or lies beneath one."""
    return f"{setting}.".startswith(tuple(f"{name}." for name in names))
