"""Turns Pydantic's complaints about settings into one message."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from harp.protocols import InputError
from harp.protocols.errors import unknown

M = TypeVar("M", bound=BaseModel)


class SettingError(InputError):
    """An error about one setting, whose name is kept so that its file can be pointed at."""

    def __init__(self, message: str, setting: str) -> None:
        super().__init__(message)
        self.setting = setting


def setting_names(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from setting_names(field.annotation, f"{prefix}{name}.")


def validated(
    model: type[M], values: Mapping[str, Any], place: str = "", also: tuple[str, ...] = ()
) -> M:
    """`also` lists other settings that a misspelt name may have meant."""
    prefix = place and place + "."
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first, known = error.errors()[0], [*setting_names(model, prefix), *also]
        parts = [str(part) for part in first["loc"] if str(part).replace("_", "").isalnum()]
        name = (prefix + ".".join(parts)).rstrip(".")
        if first["type"] == "extra_forbidden":
            same_ending = [each for each in known if each.endswith("." + parts[-1])]
            raise SettingError(str(unknown("setting", name, same_ending or known)), name) from None
        # The value is left out on purpose: it may be a key, put in the wrong place.
        cause = first["msg"].removeprefix("Value error, ")
        raise SettingError(f"Bad value for {name}: {cause[0].lower()}{cause[1:]}.", name) from None
