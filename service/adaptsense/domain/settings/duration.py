"""Durations as users write them: `90s`, `15min`, `3h`, `2d`, or ISO 8601."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from adaptsense.domain.settings.base import else_refused

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400, "w": 604_800, "week": 604_800}


def _short_form(value: Any) -> Any:
    pattern = rf"\s*(\d+(?:\.\d+)?)\s*({'|'.join(_SECONDS)})s?\s*"
    if isinstance(value, str) and not value.strip().endswith("ms"):
        match = re.fullmatch(pattern, value.lower())
        if match:
            return float(match[1]) * _SECONDS[match[2]]
    return value


_ADVICE = "give a duration such as 90s, 15min, 3h or 2d, of at most ten years"
Duration = Annotated[
    timedelta,
    Field(ge=timedelta(0), le=timedelta(days=3650)),
    BeforeValidator(_short_form),
    else_refused(_ADVICE),
]
RowsOrDuration = Annotated[
    Annotated[int, Field(ge=0, le=10**9)] | Duration, else_refused(f"{_ADVICE}, or a whole number of rows")
]
FewRowsOrDuration = Annotated[
    Annotated[int, Field(ge=0, le=1000)] | Duration, else_refused(f"{_ADVICE}, or at most 1,000 rows")
]
