"""The latest check of a simulator's verdicts, for each dataset and user model."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from harp.store.database import Database
from harp.store.schema import checks


class Checks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def keep(self, content: str, user_model: str, result: dict[str, Any]) -> None:
        key = {"content": content, "user_model": user_model}
        adding = insert(checks).values(**key, result=result)
        with self._database.writing() as connection:
            connection.execute(adding.on_conflict_do_update(list(key), set_={"result": result}))

    def find(self, content: str, user_model: str) -> dict[str, Any] | None:
        wanted = checks.c.content == content, checks.c.user_model == user_model
        with self._database.reading() as connection:
            found: dict[str, Any] | None = connection.scalar(select(checks.c.result).where(*wanted))
        return found
