"""`serve` and `worker`."""

import os
import signal
import socket
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptsense.cli.opening import open_service
from adaptsense.domain.problems import BadInput

if TYPE_CHECKING:
    from adaptsense.server.context import Service

_WORKER_NICENESS = 5
_STOP_SECONDS = 10
_SWITCH_SECONDS = 0.0005
"""How long a busy thread may keep Python's lock. A prediction waits for that lock a dozen times, so at the
default of 5 ms one bulk request would slow all others tenfold."""
PemFile = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="Serve HTTPS with this PEM file.")
]


def serve(
    host: Annotated[str, typer.Option(help="The address to bind.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    worker: Annotated[bool, typer.Option(help="Also run a worker, as a child process.")] = True,
    tls_cert: PemFile = None,
    tls_key: PemFile = None,
) -> None:
    """Run the REST API and the dashboard."""
    from adaptsense.server.admin.api_keys import ensure_first_key
    from adaptsense.server.alerts import notifier

    tls = _tls_options(tls_cert, tls_key)
    with closing(listen(host, port)) as listener, closing(open_service()) as service:
        notifier.start(service, threading.Event())
        if key := ensure_first_key(service):
            print(f"The admin key, which is shown only this once: {key}", flush=True)
        address = f"[{host}]" if ":" in host else host
        print(
            f"adaptsense serves {'https' if tls else 'http'}://{address}:{listener.getsockname()[1]}",
            flush=True,
        )
        run_server(service, listener, with_worker=worker, **tls)


def worker(
    child: Annotated[
        str | None, typer.Option(hidden=True, help="Take this id, and end when standard input does.")
    ] = None,
) -> None:
    """Run adaptations and searches from the queue."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    if child:
        threading.Thread(target=_stop_with_parent, args=(stop,), daemon=True).start()
    os.nice(_WORKER_NICENESS)
    from adaptsense.server.alerts import notifier
    from adaptsense.server.jobs.worker import work

    service = open_service()
    if not child:  # its parent watches
        notifier.start(service, stop)
    work(service, child or f"{socket.gethostname()}-{uuid.uuid4()}", stop)
    os._exit(0)  # running steps are abandoned, as they are safe to repeat; the JVMs end with this process


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise BadInput(
            f"cannot listen on {host} port {port}: {error.strerror}; choose another with --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(service: "Service", listener: socket.socket, *, with_worker: bool, **tls: Any) -> None:
    """Serve until SIGTERM or SIGINT, finish the requests under way, and return."""
    with _child_worker(service) if with_worker else nullcontext():
        import uvicorn

        from adaptsense.server.api.app import make_app

        sys.setswitchinterval(_SWITCH_SECONDS)
        options = {
            "log_config": None,
            "access_log": False,
            "server_header": False,
            "timeout_keep_alive": 75,
            **tls,
        }
        server = uvicorn.Server(
            uvicorn.Config(make_app(service), timeout_graceful_shutdown=_STOP_SECONDS, **options)
        )
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once it has stopped
            signal.signal(number, server.handle_exit)
        server.run([listener])


def _stop_with_parent(stop: threading.Event) -> None:
    os.read(0, 1)
    stop.set()


def _tls_options(cert: Path | None, key: Path | None) -> dict[str, Any]:
    import ssl

    if cert is None:
        if key:
            raise BadInput("--tls-key needs --tls-cert")
        return {}
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        raise BadInput(
            "--tls-cert and --tls-key must be a PEM certificate and its unencrypted private key"
        ) from None
    return {"ssl_certfile": cert, "ssl_keyfile": key}


@contextmanager
def _child_worker(service: "Service") -> Iterator[None]:
    """Keep one worker running. It is a process of its own, so that requests never wait for its Python."""
    from adaptsense.server.jobs.worker import retire

    stop = threading.Event()

    def supervise() -> None:
        while not stop.is_set():
            name = f"{socket.gethostname()}-{uuid.uuid4()}"
            command = [sys.executable, "-P", "-m", "adaptsense", "worker", "--child", name]
            child = subprocess.Popen(command, stdin=subprocess.PIPE)
            while child.poll() is None and not stop.wait(0.2):
                pass
            try:
                child.communicate(timeout=_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
            retire(service, name)
            stop.wait(0.5)

    supervisor = threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()
