"""What `harp run --check` found."""

from typing import TYPE_CHECKING

from harp.experiments.cli.output import show, table, text
from harp.experiments.cli.results import show_warnings
from harp.experiments.config.wording import counted
from harp.experiments.results.printable import dollars

if TYPE_CHECKING:
    from harp.experiments.runner.trial import Accepted, Trial

_OUTPUTS = {"schema": "a JSON schema", "json": "JSON mode", "prompt": "JSON by the prompt alone"}


def show_trial(trial: "Trial") -> None:
    rest = trial.projected
    show_warnings(rest.warnings)
    rows = [
        [
            call.operation,
            "failed" if call.failure else "cached" if call.cached else "usable",
            *(f"{n:,}" for n in (call.prompt_tokens, call.completion_tokens, call.thinking_tokens)),
            f"{call.seconds:.1f}",
            dollars(call.cost),
        ]
        for call in trial.calls
    ]
    headers = ["Operation", "Reply", "Tokens in", "Out", "Of those, thinking", "Seconds", "Cost"]
    minutes, seconds = divmod(round(trial.seconds), 60)
    wait = f"{minutes:,} min {seconds} s" if minutes else f"{max(seconds, 1)} s"
    show(
        text(f"One real call of each operation, on {rest.model}.", "bold"),
        "",
        table(headers, rows, numbers_from=2),
        "",
        *(_accepts(model, accepted) for model, accepted in trial.accepted.items()),
        *(f"{call.operation} failed. {call.failure}" for call in trial.calls if call.failure),
        "",
        text(
            f"The run, for {counted(rest.users, 'user')}, takes these from the cache. The rest:",
            "bold",
        ),
        f"Calls:  {rest.describe_calls()}",
        f"Tokens: about {rest.prompt_tokens:,} in and {rest.completion_tokens:,} out",
        f"Cost:   {'' if rest.cost is None else 'about '}{dollars(rest.cost)}",
        f"Time:   about {wait} of waiting for the model",
    )


def _accepts(model: str, accepted: "Accepted") -> str:
    said = f"{model} accepts {_OUTPUTS[accepted.output]}"
    said += f", with `{accepted.limit_field}`." if accepted.limit_field else "."
    said += f" Left out: {', '.join(accepted.refused)}." if accepted.refused else ""
    return said + (f" Its context is {accepted.context:,} tokens." if accepted.context else "")
