"""One thread for linear algebra, in a process that has imported numpy before us. See `support.threads`."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


class _BlasLimit:
    """BLAS has one setting for the whole process. The first thread in sets it; the last out restores it."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_pools("blas").limit(limits=1))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_BLAS_LIMIT = _BlasLimit()


@contextmanager
def one_thread() -> Iterator[None]:
    """Linear algebra as the service runs it, so that results are the same to the last digit."""
    # OpenMP's setting belongs to the calling thread.
    with _BLAS_LIMIT, _pools("openmp").limit(limits=1):
        yield


@cache
def _pools(kind: str) -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  it brings a pool of its own

    return ThreadpoolController().select(user_api=kind)
