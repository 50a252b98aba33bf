"""Cleaning up that a forked child leaves to its parent."""

import os
import weakref
from collections.abc import Callable


def finalize(owner: object, close: Callable[..., None], *arguments: object) -> Callable[[], None]:
    """As `weakref.finalize`, but only in this process: a child inherits the object, and not what it owns."""
    process = os.getpid()
    return weakref.finalize(owner, lambda: close(*arguments) if os.getpid() == process else None)
