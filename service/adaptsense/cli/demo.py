"""`demo`."""

import os
import signal
import threading
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from adaptsense.cli.opening import open_service
from adaptsense.cli.serving import listen, run_server
from adaptsense.domain.problems import BadInput


def demo(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8000, or any free one.")
    ] = None,
    batches: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many. By default, run until Ctrl+C.")
    ] = None,
    opcua: Annotated[
        bool, typer.Option("--opcua", help="Run the reactor as an OPC UA plant, with a control loop closed.")
    ] = False,
) -> None:
    """Serve, and replay a simulated drifting reactor through the REST API. Nothing is kept."""
    from adaptsense.server.admin.api_keys import ensure_first_key, new_secret

    try:
        listener = listen("127.0.0.1", 8000 if port is None else port)
    except BadInput:
        if port is not None:
            raise
        listener = listen("127.0.0.1", 0)
    url, key = f"http://127.0.0.1:{listener.getsockname()[1]}", new_secret()
    print(f"Dashboard, signed in: {url}/#key={key}")
    print(
        "A simulated reactor is starting. Its catalyst decays and a thermocouple drifts; Ctrl+C stops it.",
        flush=True,
    )
    failures: list[Exception] = []
    stop = threading.Event()
    with closing(listener), TemporaryDirectory(prefix="adaptsense-demo-") as home:
        # Through the environment, so that the child worker finds the same throwaway database.
        os.environ.update(
            ADAPTSENSE_HOME=home,
            ADAPTSENSE_DATABASE_URL="",
            ADAPTSENSE_API_KEY=key,
            ADAPTSENSE_LOG_LEVEL="WARNING",
        )
        with closing(open_service()) as service:
            ensure_first_key(service)
            play = partial(_close_loop, Path(home), stop) if opcua else _play
            player = threading.Thread(target=play, args=(url, key, batches, failures), daemon=True)
            player.start()
            run_server(service, listener, with_worker=True)
            stop.set()
            player.join(10 if opcua else 0)  # for it to end the connector
    if failures:
        raise BadInput(f"the replay stopped: {failures[0]}")


def _close_loop(
    home: Path, stop: threading.Event, url: str, key: str, batches: int | None, failures: list[Exception]
) -> None:
    from adaptsense.client import Client
    from adaptsense.demo.loop import Loop

    try:
        with Client(url, key, retries=0) as client:
            Loop(url, client, home, partial(print, flush=True), stop).run(batches)
    except Exception as error:
        failures += [] if stop.wait(1) else [error]
    if not stop.is_set():
        signal.raise_signal(signal.SIGTERM)


def _play(url: str, key: str, batches: int | None, failures: list[Exception]) -> None:
    import httpx

    from adaptsense.demo.reactor import TARGET
    from adaptsense.demo.replay import replay

    try:
        with httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=120, trust_env=False
        ) as http:
            for batch, errors in enumerate(islice(replay(http, partial(print, flush=True)), batches), 1):
                lanes = errors["strategies"]
                if batch % 20 == 1:
                    print(f"\nMean absolute error of {TARGET} so far, in points. A batch is one shift.")
                    print("batch", *(name.rjust(6) for name in lanes), sep="  ")
                cells = (
                    f"{(lane['mae'] or {}).get(TARGET, float('nan')):{max(len(name), 6)}.2f}"
                    for name, lane in lanes.items()
                )
                print(f"{batch:5}", *cells, sep="  ", flush=True)
    except httpx.TransportError:  # the server is stopping
        return
    except httpx.HTTPStatusError as error:
        failures.append(Exception(error.response.text))
    signal.raise_signal(signal.SIGTERM)
