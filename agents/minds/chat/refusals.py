"""Sorts any library's errors: by their status, then their code, and only then their words."""

import errno
import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from harp.agents.masking import MASK, SHORTEST_KEY
from harp.agents.minds.chat.transport import NotSent, Transport
from harp.protocols import Stopped
from harp.protocols.base import shorten
from harp.protocols.errors import out_of_memory
from harp.protocols.gateway import NoReply, Trouble

LONGEST_QUOTE = 300

_BUSY = (429, 502, 503, 529)
_GAVE_UP_WAITING = (408, 504, 524)
_SPENT_CODES = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_SPENT = re.compile(
    r"insufficient.?(quota|balance|credit)|per.?day|billing.?hard|out of credit|credit balance",
    re.I,
)
_BAD_KEY = re.compile(
    r"api.?key.{0,20}(not valid|invalid|expired)|(invalid|valid) api.?key"
    r"|resolve authentication|locate credentials",
    re.I,
)
_NO_MODEL = re.compile(
    r"model.{0,80}(not found|not exist|not a valid)|(unknown|invalid) model", re.I
)
# OpenAI's refusal repeats the first and last characters of the key.
_MASKED_KEY = re.compile(r"[\w-]*\*{3,}[\w-]*|\bsk-[\w-]{6,}")
# Gemini says how long to wait in the body alone.
_RETRY_DELAY = re.compile(r"retry_?delay\W+(\d+(?:\.\d+)?)s", re.I)
# By class, in the libraries that integrations use.
_NEVER_SENT = {
    *("ConnectionRefusedError", "gaierror", "SSLCertVerificationError", "ClientConnectorError"),
    *("ConnectionTimeoutError", "EndpointConnectionError", "ClientHttpProxyError"),
}


class ErrorInReply(Exception):
    """An error under the status 200, which a gateway sends once it has begun to answer."""

    def __init__(self, error: Any) -> None:
        self.body = error if isinstance(error, dict) else {"message": error}
        code = str(self.body.get("code"))
        self.status_code = int(code) if re.fullmatch(r"[45]\d\d", code) else 500
        super().__init__(json.dumps(self.body))


class _Refusal(NamedTuple):
    status: int
    code: str
    message: str
    whole: str
    retry_after: float | None


def redact(text: str, secrets: Iterable[str]) -> str:
    """Less any real key. One such as `anything`, for a server that needs none, is only a word."""
    for secret in secrets:
        if len(secret) >= SHORTEST_KEY and re.search(r"\d", secret):
            text = text.replace(secret, MASK)
    return text


def explain(error: Exception, server: Transport, model: str) -> NoReply | Stopped:
    def quoted(text: str) -> str:
        for secret in server.secrets:
            text = text.replace(secret, MASK) if len(secret) >= 6 else text
        return shorten(_MASKED_KEY.sub(MASK, text), LONGEST_QUOTE).rstrip(".")

    causes, where = list(_causes(error)), server.where
    if spent := next(filter(None, map(_exhausted, causes)), None):
        return spent
    if not (refusal := next(filter(None, map(_refusal, causes)), None)):
        return _without_status(causes, server, quoted(str(causes[-1]) or repr(causes[-1])))
    status, code, message, whole, wait = refusal
    said = f"{where} answered {status}: {quoted(message)}"
    if status in _BUSY or status >= 500 or status in (408, 409):
        if status == 429 and (code in _SPENT_CODES or (wait is None and _SPENT.search(whole))):
            return _spent(said)
        if wait is None and (delay := _RETRY_DELAY.search(whole)):
            wait = float(delay[1])
        billed = status in _GAVE_UP_WAITING or (isinstance(error, ErrorInReply) and status == 502)
        billed |= isinstance(error, ErrorInReply) and status == 500
        kind: Trouble = "limited" if status == 429 else "busy" if status in _BUSY else "broken"
        return NoReply(said, kind, wait, billed=billed)
    if code in _FILTER_CODES:
        return NoReply(said, "filtered")
    if status == 402:
        return _spent(said) if wait is None else NoReply(said, "limited", wait)
    if status == 401 or (status == 403 and not server.key_place) or _BAD_KEY.search(message):
        return _bad_key(said, server)
    if code in _SPENT_CODES or _SPENT.search(message):
        return _spent(said)
    if status == 404 and "requested parameters" in message:
        return Stopped(
            f"No host of {model!r} takes every field that was sent. {said}. Set chat.output=json "
            "or prompt, or leave provider.require_parameters out of chat.extra_body."
        )
    if code in ("model_not_found", "DeploymentNotFound") or _NO_MODEL.search(message):
        return Stopped(f"There is no model {model!r} there. {said}. Check --model and --base-url.")
    if status == 404:
        return Stopped(f"{said}. Check --model, which is {model!r}, and --base-url.")
    # A model's name may hold a field's, as `seed-oss-36b` does.
    return NoReply(said, "refused", words=re.sub(rf"(?<!\w){re.escape(model)}(?!\w)", "", whole))


def _without_status(causes: list[BaseException], server: Transport, said: str) -> NoReply | Stopped:
    names = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if names & _NEVER_SENT:
        return NoReply(f"cannot reach {server.where} ({said})")
    if "ContentFilterFinishReasonError" in names:
        return NoReply(f"{server.where} filtered the reply", "filtered", billed=True)
    # The transport calls any lost connection a timeout, so it is the causes that tell.
    if "TimeoutError" in names:
        return NoReply(f"{server.where} did not reply within chat.timeout", "timeout", billed=True)
    if any(re.search("Connect|Transport", name) for name in names):
        return NoReply(f"cannot reach {server.where} ({said})", billed=True)
    if _BAD_KEY.search(said):
        return _bad_key(said, server)
    # A library refuses some settings itself, before it sends anything.
    if isinstance(causes[0], NotSent) or ("TypeError" in names and "keyword argument" in said):
        return NoReply(f"{server.where} does not take the request ({said})", "refused", words=said)
    words = said if len(causes) == 1 and type(causes[0]) is ValueError else ""
    return NoReply(f"{server.where} failed ({said})", billed=True, words=words)


def _exhausted(error: BaseException) -> Stopped | None:
    """Libraries report a limit of this machine's as a failed connection."""
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        return Stopped(
            "This process may open no more files, and each call in flight needs one. "
            "Lower --concurrency, or raise the limit: ulimit -n 4096."
        )
    return out_of_memory(error)


def _spent(said: str) -> Stopped:
    return Stopped(f"The account's quota is spent. {said}. Add credit, or wait for it to renew.")


def _bad_key(said: str, server: Transport) -> Stopped:
    if not server.key_place:
        return Stopped(
            f"The server wants a key, and was sent none. {said}. If you trust it with one, name "
            "the variable that holds it: --set chat.key_variable=NAME."
        )
    return Stopped(f"The key was refused. {said}. Put a valid one in {server.key_place}.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None and not isinstance(error, NoReply):
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _refusal(error: BaseException) -> _Refusal | None:
    response: Any = getattr(error, "response", None)
    body = getattr(error, "body", None) or getattr(error, "details", None)
    statuses = [getattr(error, name, None) for name in ("status_code", "code")]
    statuses.append(getattr(response, "status_code", None))
    headers = getattr(response, "headers", {})
    if isinstance(response, dict):  # botocore
        statuses.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    status = next((each for each in statuses if isinstance(each, int) and each >= 400), None)
    if status is None:
        return None
    body = body[0] if isinstance(body, list) and body else body  # Gemini sends a list
    whole = json.dumps(body, default=str) if isinstance(body, dict) else str(body or error)
    inner = body.get("error", body) if isinstance(body, dict) else None
    inner = inner if isinstance(inner, dict) else {}
    code = str(inner.get("code") or inner.get("type") or "")
    return _Refusal(status, code, str(inner.get("message") or whole), whole, _retry_after(headers))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(ValueError):
        if milliseconds := headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        given = headers.get("retry-after", "")
        if given[:1].isdigit():
            return float(given)
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    return None
