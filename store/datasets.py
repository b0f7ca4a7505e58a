"""Datasets, kept once for each content hash as named parts that the store does not interpret."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy import insert, select

from harp.store.compression import compress, decompress
from harp.store.database import Database, among
from harp.store.schema import dataset_parts, datasets, titles

CHUNK_BYTES = 16 << 20


class Datasets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, digest: str) -> int | None:
        with self._database.reading() as connection:
            row = connection.execute(select(datasets).where(datasets.c.digest == digest)).first()
        return row.id if row else None

    def add(self, digest: str, parts: Mapping[str, bytes], names: Mapping[str, str]) -> int:
        with self._database.writing() as connection:
            if (found := self.find(digest)) is not None:
                return found
            added = connection.execute(insert(datasets).values(digest=digest))
            for name, body in parts.items():
                for start in range(0, len(body) or 1, CHUNK_BYTES):
                    packed = compress(memoryview(body)[start : start + CHUNK_BYTES])
                    row = {"dataset": added.lastrowid, "name": name, "chunk": start, "body": packed}
                    connection.execute(insert(dataset_parts), row)
            if rows := [(added.lastrowid, item, title) for item, title in names.items() if title]:
                connection.exec_driver_sql(str(insert(titles).compile(connection)), rows)
            return added.lastrowid

    def parts(self, dataset: int, *names: str) -> dict[str, bytes]:
        """By default, all."""
        query = select(dataset_parts).where(dataset_parts.c.dataset == dataset)
        if names:
            query = query.where(dataset_parts.c.name.in_(names))
        chunks = defaultdict(list)
        with self._database.reading() as connection:
            for row in connection.execute(query.order_by(dataset_parts.c.chunk)):
                chunks[row.name].append(decompress(row.body))
        return {name: b"".join(pieces) for name, pieces in chunks.items()}

    def titles(self, dataset: int, items: Iterable[str]) -> dict[str, str]:
        """The titles of those items that have one."""
        query = select(titles.c.item, titles.c.title).where(
            titles.c.dataset == dataset, among(titles.c.item, items)
        )
        with self._database.reading() as connection:
            return {row.item: row.title for row in connection.execute(query)}
