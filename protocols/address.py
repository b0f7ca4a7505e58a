"""Who a message is from or to."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema


class Address(str):
    """`KIND:ID`, such as `user:7` or `seller:acme`; or `environment`, or `store`.

    It is text, so that it serves unchanged as a graph node, a database key and a JSON value.
    """

    __slots__ = ()

    @classmethod
    def user(cls, user_id: str) -> Self:
        return cls("user:" + user_id)

    @classmethod
    def item(cls, item_id: str) -> Self:
        return cls("item:" + item_id)

    @classmethod
    def person(cls, user_id: str) -> Self:
        """In a closed loop, the simulated person for whom a user's agent acts."""
        return cls("person:" + user_id)

    @property
    def is_user(self) -> bool:
        return self.startswith("user:")

    @property
    def is_item(self) -> bool:
        return self.startswith("item:")

    @property
    def kind(self) -> str:
        return self.partition(":")[0]

    @property
    def id(self) -> str:
        """The id as the dataset spells it."""
        return self.partition(":")[2]

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        from_text = core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
        return core_schema.json_or_python_schema(
            json_schema=from_text,
            python_schema=core_schema.union_schema(
                [core_schema.is_instance_schema(cls), from_text], mode="left_to_right"
            ),
        )


def addresses(given: Iterable[str]) -> list[Address]:
    """In order, and each once."""
    return [each if type(each) is Address else Address(each) for each in dict.fromkeys(given)]


def item_ids(items: Iterable[Address]) -> tuple[str, ...]:
    return tuple([item.removeprefix("item:") for item in items])


ENVIRONMENT = Address("environment")
STORE = Address("store")
PERSON = "person"
