"""SQLite needs a little room even to read. A file beside the database keeps that free for a full disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from adaptsense.storage.database import Database

_BYTES = 1 << 20


def keep(database: Database) -> None:
    """Give the room up if the disk is full, and take it again once there is plenty."""
    if not database.sqlite:
        return
    spare = Path(f"{database.url.database}-spare")
    with suppress(OSError):  # opening the database says better what is wrong with its folder
        free = shutil.disk_usage(spare.parent).free
        if free < _BYTES:
            spare.unlink(missing_ok=True)
        elif free > 4 * _BYTES and not spare.exists():
            spare.write_bytes(os.urandom(_BYTES))  # zeros take no room on a disk that compresses
