"""Commands for proposals. They call the service, since a decision needs a key."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from adaptsense.domain.problems import BadInput

if TYPE_CHECKING:
    from adaptsense.client import Client

app = typer.Typer(no_args_is_help=True, help="List, approve and reject changes that wait for a second key.")
Url = Annotated[str, typer.Option(help="The service's address.")]
Key = Annotated[
    str, typer.Option(envvar="ADAPTSENSE_API_KEY", prompt=True, hide_input=True, help="Your API key.")
]
Reason = Annotated[str, typer.Option(help="For the audit log.")]
_LOCAL = "http://127.0.0.1:8000"


@contextmanager
def _client(url: str, key: str) -> Iterator["Client"]:
    from adaptsense.client import Client, Refused, Unavailable

    try:
        with Client(url, key, retries=0) as client:
            yield client
    except (Refused, Unavailable) as error:
        raise BadInput(str(error)) from None


@app.command("list")
def list_(sensor: str, key: Key, url: Url = _LOCAL) -> None:
    """Show the pending proposals with their dry runs, as JSON."""
    with _client(url, key) as client:
        print(json.dumps(client.proposals(sensor, "pending"), indent=2))


@app.command()
def approve(sensor: str, number: int, key: Key, reason: Reason = "", url: Url = _LOCAL) -> None:
    """Make the change that another key has proposed."""
    with _client(url, key) as client:
        client.approve(sensor, number, reason=reason)
    print(f"approved proposal {number}")


@app.command()
def reject(sensor: str, number: int, key: Key, reason: Reason = "", url: Url = _LOCAL) -> None:
    """Reject a proposal, or withdraw your own."""
    with _client(url, key) as client:
        client.reject(sensor, number, reason=reason)
    print(f"rejected proposal {number}")
