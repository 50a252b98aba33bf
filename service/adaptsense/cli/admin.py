"""Commands for whoever looks after the installation. They work on its database directly."""

from contextlib import closing
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from adaptsense.cli.opening import installation, open_service
from adaptsense.domain.problems import BadInput

ACTOR = "command line"
Existing = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
keys = typer.Typer(no_args_is_help=True, help="Create, list and revoke API keys.")


class Scope(StrEnum):
    read = "read"
    write = "write"
    admin = "admin"


def migrate() -> None:
    """Create the database's tables, or bring them up to this release."""
    with closing(open_service(upgrade=True)) as service:
        print(f"{service.database.url} is up to date")


def backup(file: Path) -> None:
    """Write everything to a new file, while the service runs."""
    from adaptsense.server.admin import archives

    with closing(open_service()) as service:
        print(f"backed up to {file}: {', '.join(archives.back_up(service, file)) or 'no sensor'}")


def restore(file: Existing) -> None:
    """Load a backup into an empty database."""
    from adaptsense.server.admin import archives

    with closing(open_service()) as service:
        print(f"restored: {', '.join(archives.restore(service, ACTOR, file)) or 'no sensor'}")


def export(sensor: str, file: Path) -> None:
    """Write one sensor's data and recipes to a new file."""
    from adaptsense.server.admin import archives

    with closing(open_service()) as service:
        archives.export_sensor(service, sensor, file)
        print(f"exported {sensor} to {file}")


def import_(
    file: Existing, name: Annotated[str | None, typer.Option(help="Another name for it.")] = None
) -> None:
    """Add an exported sensor. A worker then refits its models."""
    from adaptsense.server.admin import archives

    with closing(open_service()) as service:
        print(f"imported {archives.import_sensor(service, ACTOR, file, _sensor_name(name))}")


@keys.command()
def create(
    name: str,
    scope: Scope = Scope.read,
    sensor: Annotated[str | None, typer.Option(help="The only sensor that it opens.")] = None,
    expires: Annotated[str | None, typer.Option(help="A time, or a duration such as 90d.")] = None,
) -> None:
    """Print a new key, which cannot be read again."""
    from pydantic import TypeAdapter, ValidationError

    from adaptsense.server.admin import api_keys

    try:
        end = None if expires is None else TypeAdapter(api_keys.Expiry).validate_python(expires)
    except ValidationError:
        raise BadInput(
            "--expires takes a time such as 2030-01-31T12:00Z, or a duration such as 90d"
        ) from None
    with closing(open_service()) as service:
        print(api_keys.create(service, ACTOR, name, scope.value, _sensor_name(sensor), end)["key"])


@keys.command("list")
def list_() -> None:
    """Show the keys' ids, names, scopes, expiry and makers."""
    from adaptsense.server.admin import api_keys

    with closing(open_service()) as service:
        for key in api_keys.every(service):
            expired = key["expires"] and datetime.fromisoformat(key["expires"]) <= datetime.now(UTC)
            print(
                key["id"],
                key["name"],
                key["scope"],
                key["sensor"] or "all sensors",
                "revoked" if key["revoked"] else "expired" if expired else "in use",
                f"until {key['expires']}" if key["expires"] else "no expiry",
                f"made by {key['made_by'] or 'an unknown key'}",
                sep="\t",
            )


@keys.command()
def revoke(id: Annotated[int, typer.Argument(min=1, max=2**31 - 1)]) -> None:
    """Stop a key from working."""
    from adaptsense.server.admin import api_keys

    with closing(open_service()) as service:
        api_keys.revoke(service, ACTOR, id)
        print(f"revoked key {id}")


def _sensor_name(name: str | None) -> str | None:
    import re

    from adaptsense.domain.settings.sensor import NAME_PATTERN

    if name is not None and not re.fullmatch(NAME_PATTERN, name):
        raise BadInput("a sensor's name is a letter or digit, then up to 99 letters, digits, `_`, `.` or `-`")
    return name


def test_alerts() -> None:
    """Send a test message to every alert address."""
    from adaptsense.server.alerts.addresses import addresses_of

    if not (addresses := addresses_of(installation())):
        raise BadInput("no address is named; set ADAPTSENSE_ALERTS or ADAPTSENSE_ALERTS_FILE")
    message = {"title": "adaptsense: A test", "body": "Alerts reach this address.", "kind": "info"}
    if failed := [address.name for address in addresses if not address.deliver(message)]:
        raise BadInput(f"the message did not reach {', '.join(failed)}")
    print(f"The message reached {len(addresses)} address{'es' * (len(addresses) != 1)}.")
