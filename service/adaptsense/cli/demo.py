"""`demo`."""

import os
import signal
import threading
from contextlib import closing
from functools import partial
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from adaptsense.cli.opening import open_service
from adaptsense.cli.serving import listen, run_server
from adaptsense.core.problems import BadInput


def demo(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8000, or any free one.")
    ] = None,
    batches: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many. By default, run until Ctrl+C.")
    ] = None,
) -> None:
    """Serve, and replay a simulated drifting reactor through the REST API. Nothing is kept."""
    from adaptsense.service.admin.api_keys import ensure_first_key, new_secret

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
            threading.Thread(target=_play, args=(url, key, batches, failures), daemon=True).start()
            run_server(service, listener, with_worker=True)
    if failures:
        raise BadInput(f"the replay stopped: {failures[0]}")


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
