"""Randomness that depends on its key alone: never on a thread, a process or `hash()`."""

import hashlib
import random
from collections.abc import Callable, Iterable

KEY_JOINT = "\x1f"


def keyed_hash(seed: int, purpose: str, *key: str | int) -> int:
    """A 64-bit number that is the same for the same arguments, everywhere."""
    text = KEY_JOINT.join(map(str, (seed, purpose, *key)))
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest)


def keyed_order(seed: int, purpose: str, *key: str | int) -> Callable[[str], bytes]:
    """A sort key that orders texts as `keyed_hash(seed, purpose, *key, text)` does, but sooner."""
    begun = _begun(seed, purpose, *key)

    def place(text: str) -> bytes:
        hasher = begun.copy()
        hasher.update(text.encode("utf-8", "surrogatepass"))
        return hasher.digest()

    return place


def keyed_lots(texts: Iterable[str], seed: int, purpose: str, *key: str | int) -> list[bytes]:
    """`keyed_order`'s key for each text."""
    begin, lots = _begun(seed, purpose, *key).copy, []
    for text in texts:
        hasher = begin()
        hasher.update(text.encode("utf-8", "surrogatepass"))
        lots.append(hasher.digest())
    return lots


def keyed_random(seed: int, purpose: str, *key: str | int) -> random.Random:
    """A generator of its own for each key."""
    return random.Random(keyed_hash(seed, purpose, *key))


def _begun(*key: str | int) -> hashlib.blake2b:
    start = KEY_JOINT.join(map(str, (*key, "")))
    return hashlib.blake2b(start.encode("utf-8", "surrogatepass"), digest_size=8)
