"""What the commands that use the installation do first."""

import os
from typing import TYPE_CHECKING

from adaptsense.core.problems import BadInput

if TYPE_CHECKING:
    from adaptsense.service.context import Service
    from adaptsense.settings import Installation


def installation() -> "Installation":
    from pydantic import ValidationError

    from adaptsense.settings import Installation

    try:
        return Installation()
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadInput(f"ADAPTSENSE_{str(fault['loc'][0]).upper()}: {fault['msg']}") from None


def open_service(*, upgrade: bool = False) -> "Service":
    from adaptsense import logs
    from adaptsense.jobs import queue

    os.umask(0o077)
    settings = installation()
    logs.configure(settings.log_level)
    return queue.open_service(settings, upgrade=upgrade)
