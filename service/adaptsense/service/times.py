"""Stored times to the API's and back."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def iso(time: int | None) -> str | None:
    return (
        None if time is None else (_EPOCH + timedelta(microseconds=time)).isoformat().replace("+00:00", "Z")
    )


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
