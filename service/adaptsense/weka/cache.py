"""A cache bounded by the size of what it holds."""

from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Drops what was used least recently, but always keeps the newest entry. Not thread-safe."""

    def __init__(self, size: int, entries: int) -> None:
        self._size, self._most = size, entries
        self._entries: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._used = 0

    def get(self, key: str) -> T | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: str, value: T, size: int) -> T:
        self._used += size - self._entries.pop(key, (value, 0))[1]
        self._entries[key] = value, size
        while len(self._entries) > 1 and (self._used > self._size or len(self._entries) > self._most):
            self._used -= self._entries.popitem(last=False)[1][1]
        return value

    def clear(self) -> None:
        self._entries.clear()
        self._used = 0
