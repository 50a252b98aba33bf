"""One thread for linear algebra, in a process that has imported numpy before us. See `core.threads`."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[object]:
    """Linear algebra as the service runs it, so that results are the same to the last digit."""
    return _pools().limit(limits=1)


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  it brings a pool of its own

    return ThreadpoolController()
