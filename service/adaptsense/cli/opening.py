"""What the commands that use the installation do first."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adaptsense.server.context import Service
    from adaptsense.settings import Installation


def installation() -> "Installation":
    from adaptsense import settings

    return settings.installation()


def open_service(*, upgrade: bool = False) -> "Service":
    from adaptsense import logs
    from adaptsense.server.jobs import queue

    os.umask(0o077)
    settings = installation()
    logs.configure(settings.log_level)
    return queue.open_service(settings, upgrade=upgrade)
