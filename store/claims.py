"""The sole right to pay for a call, among all the commands that use a store."""

from itertools import count

from filelock import BaseFileLock, Timeout

from harp.store.database import Database

_TAKE = (
    "INSERT OR IGNORE INTO claims SELECT :key, :holder"
    " WHERE NOT EXISTS (SELECT 1 FROM calls WHERE key = :key AND fault = '')"
)


class Claims:
    """One command's. They hold while it holds its lock, which the system frees if it is killed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._holder = 0
        self._lock: BaseFileLock | None = None

    def take(self, key: str) -> bool:
        """False if another command has the claim, or the call now has a usable reply."""
        if self._lock is None:
            tried = ((number, self._take_over(number)) for number in count())
            self._holder, self._lock = next(each for each in tried if each[1])
        if self._database.execute(_TAKE, {"key": key, "holder": self._holder}).rowcount:
            return True
        other = self._database.execute("SELECT holder FROM claims WHERE key = ?", (key,)).rows
        if other and other[0][0] == self._holder:
            return True
        if other and (abandoned := self._take_over(other[0][0])):
            abandoned.release()
        return False

    def give_up(self, key: str) -> None:
        self._database.execute(
            "DELETE FROM claims WHERE key = ? AND holder = ?", (key, self._holder)
        )

    def close(self) -> None:
        if self._lock:
            self._lock.release()
        self._lock = None

    def _take_over(self, holder: int) -> BaseFileLock | None:
        """A holder's lock, if it is free. Whatever was claimed under it is then void."""
        lock = self._database.lock(f"caller-{holder}")
        try:
            lock.acquire(blocking=False)
        except (Timeout, PermissionError):  # the second is a lock of another account
            return None
        self._database.execute("DELETE FROM claims WHERE holder = ?", (holder,))
        return lock
