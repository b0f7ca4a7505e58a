"""Makes the LangChain model for a route, and copies of it with other settings."""

import os
from functools import cached_property
from math import ceil
from typing import Any

from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr, ValidationError

from harp.agents.minds.chat.names import OBJECT
from harp.agents.minds.chat.objects import Given, object_named
from harp.agents.minds.chat.routes import NO_KEY, Route, read_key
from harp.agents.minds.chat.settings import ChatSettings
from harp.protocols import InputError
from harp.protocols.errors import Unavailable

AWS_CREDENTIALS = "AWS_SECRET_ACCESS_KEY"
"""As `chat.key_variable`, it stands for AWS's usual credentials, wherever those are kept."""


def create(route: Route, settings: ChatSettings) -> Given:
    """Nothing is sent."""
    fields: dict[str, Any] = settings.extra_without_limit
    if route.provider == OBJECT:
        given = object_named(route.name)
        return given._replace(model=changed(given.model, fields))
    from langchain.chat_models import init_chat_model

    if not route.provider:
        fields = {"extra_body": fields or None}
    if route.url:
        fields["azure_endpoint" if route.provider == "azure_openai" else "base_url"] = route.url
    if "bedrock" in route.provider:  # it fixes these when it is made
        fields |= {"max_retries": 0, "timeout": ceil(settings.timeout)}
    fields |= _key_fields(route, fields)
    try:
        made = init_chat_model(route.name, model_provider=route.provider or "openai", **fields)
    except ImportError as error:
        raise Unavailable(f"{error}.") from None
    except Exception as error:
        # A validation error's own text would show the values that were given, such as a key.
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"{route.provider}:{route.name} cannot be set up: {cause}") from None
    if sends_no_key(route) and set(secrets_of(made)) & set(os.environ.values()):
        raise InputError(
            f"{route.provider} would send a key to {route.url}, which you have not paired with "
            "one. To allow that, name the key's variable: --set chat.key_variable=NAME."
        )
    return Given(made, {}, {})


def sends_no_key(route: Route) -> bool:
    return route.provider != OBJECT and not (route.key_variable or route.is_trusted)


def secrets_of(model: BaseChatModel) -> tuple[str, ...]:
    hidden = (each.get_secret_value() for _, each in model if isinstance(each, SecretStr))
    return tuple(each for each in hidden if each not in ("", NO_KEY))


def changed(model: BaseChatModel, changes: dict[str, Any]) -> BaseChatModel:
    """A copy, without the clients that were made from the old values."""
    if not changes:
        return model
    copy = model.model_copy(update=changes)
    for name in list(vars(copy)):
        if isinstance(getattr(type(copy), name, None), cached_property):
            del vars(copy)[name]
    return copy


def one_request_a_call(model: BaseChatModel) -> BaseChatModel:
    """A copy that neither retries, caches, streams nor waits, so that HARP sees what is billed."""
    fields = type(model).model_fields
    changes: dict[str, Any] = {"cache": False} if model.cache or get_llm_cache() else {}
    if model.rate_limiter:
        changes["rate_limiter"] = None
    if "streaming" in fields:
        changes |= {"streaming": False, "disable_streaming": True}
    if "max_retries" in fields:
        # To Google's library, 0 means its default.
        changes["max_retries"] = int(type(model).__module__.startswith("langchain_google_genai"))
    if client := getattr(model, "root_async_client", None):
        client = changes["root_async_client"] = client.with_options(max_retries=0)
        changes["async_client"] = client.chat.completions
    return changed(model, changes)


def _key_fields(route: Route, fields: dict[str, Any]) -> dict[str, Any]:
    """Each library reads its own key from the environment, unless it is given another."""
    is_bedrock = "bedrock" in route.provider
    if route.key_variable and not (is_bedrock and route.key_variable == AWS_CREDENTIALS):
        key = read_key(route.key_variable, route.url or route.provider)
    elif sends_no_key(route):
        key = NO_KEY
    else:
        return {}
    if route.provider == "ollama":
        own = fields.get("client_kwargs", {})
        headers = own.get("headers", {}) | {"authorization": f"Bearer {key}"}
        return {"client_kwargs": own | {"headers": headers}}
    if is_bedrock and key == NO_KEY:
        from botocore.config import Config

        # With a way of signing named, botocore does not turn to AWS_BEARER_TOKEN_BEDROCK.
        made_up = {"aws_access_key_id": NO_KEY, "aws_secret_access_key": NO_KEY}
        unused = {"aws_session_token": "", "api_key": "", "credentials_profile_name": None}
        return made_up | unused | {"config": Config(signature_version="v4")}
    given: dict[str, Any] = {"api_key": key}
    if route.provider == "azure_openai":
        given["azure_ad_token"] = None
    if headers := route.custom_headers(key):
        given["default_headers"] = headers
    return given
