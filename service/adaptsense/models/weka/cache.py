"""A cache bounded by the size of what it holds, and by its number of entries."""

from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class Cache(Generic[T]):
    """Drops what was used least recently, but always keeps the newest entry. Not thread-safe."""

    def __init__(self, size: int, entries: int) -> None:
        self._entries = LRUCache[str, tuple[T, int]](
            size, getsizeof=lambda entry: min(max(entry[1], size // entries), size)
        )

    def get(self, key: str) -> T | None:
        return self._entries[key][0] if key in self._entries else None

    def put(self, key: str, value: T, size: int) -> T:
        self._entries[key] = value, size
        return value

    def clear(self) -> None:
        self._entries.clear()
