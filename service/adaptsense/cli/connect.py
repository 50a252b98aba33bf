"""`connect`."""

import logging
import os
import signal
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from adaptsense.cli.opening import installation
from adaptsense.domain.problems import BadInput


def connect(
    file: Annotated[Path, typer.Argument(help="The sources and outputs, as TOML.")],
    check: Annotated[
        bool, typer.Option("--check", help="Try all that the file names, and show what would be sent.")
    ] = False,
    onboard: Annotated[
        str | None,
        typer.Option(metavar="SPAN", help="Give new sensors the sources' past, such as 90d of it, and end."),
    ] = None,
) -> None:
    """Feed sensors from OPC UA, MQTT or SQL, and write their predictions back."""
    from adaptsense import logs
    from adaptsense.connect import checking, config, onboarding, reporting, running
    from adaptsense.connect.sending import client_for
    from adaptsense.connect.sources import Hub

    os.umask(0o077)
    settings, plant = installation(), config.load(file)
    key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
    if not (key.isascii() and key.isprintable() and key):
        raise BadInput("set ADAPTSENSE_API_KEY to a key that may write")
    if check and onboard:
        raise BadInput("give either --check or --onboard")
    logs.configure(settings.log_level)
    logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)  # what matters is reported in our own words
    settings.make_home()
    hub = Hub(plant, file.resolve().parent, settings.home.resolve() / "connect" / file.stem)
    hub.state.mkdir(parents=True, exist_ok=True)
    client = client_for(plant, reporting.hide(key), timeout=600 if onboard else 60)
    if check:
        faults = 0
        for line in checking.check(hub, client):
            faults += not isinstance(line, str) and not line.ok
            text = line if isinstance(line, str) else f"  {'ok   ' if line.ok else 'FAULT'}  {line.text}"
            print("".join(c if c.isprintable() else " " for c in reporting.scrubbed(text)), flush=True)
        if faults:
            raise BadInput(f"the check found {faults} fault{'s' * (faults != 1)}")
    elif onboard:
        for line in onboarding.onboard(hub, client, _span(onboard)):
            print(line)
    else:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # as under nohup
                signal.signal(number, lambda *_: hub.stop.set())
        running.run(hub, client)
        os._exit(0)  # a query or request under way is abandoned, since it is safe to repeat


def _span(text: str) -> timedelta:
    from pydantic import TypeAdapter, ValidationError

    from adaptsense.domain.settings.duration import Duration

    try:
        return TypeAdapter(Duration).validate_python(text)
    except ValidationError:
        raise BadInput("--onboard takes a duration, such as 90d") from None
