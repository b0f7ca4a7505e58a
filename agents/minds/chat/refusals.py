"""Sorts a server's errors into those worth another try and those that stop the run."""

import re
import time
from email.utils import parsedate_to_datetime

import openai

from harp.protocols import Stopped
from harp.protocols.base import shorten
from harp.protocols.gateway import NoReply

_SPENT = re.compile(
    r"insufficient.?(quota|balance|credit)|per.?day|billing.?hard|out of credit", re.I
)
_BAD_KEY = re.compile(r"api.?key.{0,20}(not valid|invalid|expired)|(invalid|valid) api.?key", re.I)
_NO_MODEL = re.compile(
    r"model.{0,80}(not found|not exist|not a valid)|(unknown|invalid) model", re.I
)
# OpenAI's refusal repeats the first and last characters of the key.
_MASKED_KEY = re.compile(r"[\w-]*\*{3,}[\w-]*|\bsk-[\w-]{6,}")
LONGEST_QUOTE = 300


def redact(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= 6 else text


def explain(
    error: Exception, *, url: str, model: str, key: str, variable: str
) -> NoReply | Stopped:
    def quoted(text: str) -> str:
        return shorten(_MASKED_KEY.sub("[key]", redact(text, key)), LONGEST_QUOTE)

    # The transport calls any lost connection a timeout, so it is the causes that tell.
    causes: list[BaseException] = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    if any(isinstance(cause, TimeoutError) for cause in causes):
        return NoReply(f"{url} did not reply within chat.timeout", "timeout")
    if isinstance(error, openai.APIConnectionError):
        return NoReply(f"cannot reach {url} ({quoted(str(causes[-1]) or str(error))})")
    if not isinstance(error, openai.APIStatusError):
        return NoReply(f"{url} sent something that is not a chat completion ({quoted(str(error))})")

    status, whole = error.status_code, error.response.text
    message = error.body.get("message") if isinstance(error.body, dict) else None
    said = f"{url} answered {status}: {quoted(str(message or whole)).rstrip('.')}"
    if status == 401 or (status < 429 and _BAD_KEY.search(whole)):
        return Stopped(f"The key was refused. {said}. Put a valid one in {variable}.")
    if status == 402 and (wait := _retry_after(error)) is not None:
        return NoReply(said, "busy", wait)
    if status == 402 or (status < 500 and _SPENT.search(whole)):
        return Stopped(
            f"The account's quota is spent. {said}. Add credit, or wait for it to renew."
        )
    if status == 404 or (status < 429 and _NO_MODEL.search(whole)):
        return Stopped(f"There is no model {model!r} there. {said}. Check --model and --base-url.")
    if status == 429:
        return NoReply(said, "busy", _retry_after(error))
    transient = status >= 500 or status in (408, 409)
    return NoReply(said, "broken" if transient else "refused", _retry_after(error))


def _retry_after(error: openai.APIStatusError) -> float | None:
    headers = error.response.headers
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        given = headers.get("retry-after", "")
        if given[:1].isdigit():
            return float(given)
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    except ValueError:
        return None
