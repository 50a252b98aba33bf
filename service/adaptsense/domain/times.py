"""Times as users see them, and as microseconds since 1970."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def iso(time: int | None) -> str | None:
    return (
        None if time is None else (_EPOCH + timedelta(microseconds=time)).isoformat().replace("+00:00", "Z")
    )


def position(time: int, *, timed: bool) -> str | int | None:
    """Where a row lies on a chart's axis: at its time or, where rows have none, at its number."""
    return iso(time) if timed else time + 1


def micros(moment: datetime) -> int:
    return microseconds(moment - _EPOCH)


def microseconds(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1)


def spoken(duration: int) -> str:
    """Roughly, as in `58 min` or `6 d`."""
    seconds = max(duration, 0) // 10**6
    for size, least, unit in ((86_400, 2, "d"), (3600, 2, "h"), (60, 1, "min")):
        if seconds >= least * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"
