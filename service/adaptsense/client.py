"""A small client for the REST API. It imports nothing else of adaptsense."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

Table: TypeAlias = Sequence[Mapping[str, Any]] | bytes | str | Path
"""Rows as mappings, or a table in any form that the service reads: its bytes, its text or its file."""

_PASSING = (429, 502, 503, 504)
_LONGEST_WAIT = 30.0


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True)


class Explanation(_Reply):
    """These sum to the value."""

    base: float
    bias: float
    tags: dict[str, float]


class Prediction(_Reply):
    id: str | None
    time: datetime | None
    values: dict[str, float | None] | None
    intervals: dict[str, tuple[float, float]] | None
    state: str | None
    probabilities: dict[str, dict[str, float]] | None
    quality: Literal["good", "uncertain", "bad"]
    qualities: dict[str, Literal["good", "uncertain", "bad"]]
    reasons: list[str]
    strategy: str
    version: int | None
    explanation: dict[str, Explanation] | None = None


class Rejection(_Reply):
    row: int | None
    column: str | None
    reason: str


class Predictions(_Reply):
    predictions: list[Prediction]
    rejected: list[Rejection]
    notes: list[str]


class Receipt(_Reply):
    batch: int | None
    rows: int
    labels: dict[str, int]
    held: int
    rejected: list[Rejection]
    notes: list[str]
    preview: dict[str, Any] | None = None


class Label(_Reply):
    id: str | None
    time: datetime | None
    target: str
    value: float | str | None
    qualifier: str | None
    status: str
    batch: int | None
    received: datetime
    unused: str | None
    start: datetime | None
    """Of a composite sample, which ends at `time`."""


class Refused(Exception):
    """The service will not take this request as it is, so sending it again cannot help."""

    def __init__(self, status: int, detail: str, row: int | None = None, column: str | None = None) -> None:
        super().__init__(f"{status}: {detail}")
        self.status, self.detail, self.row, self.column = status, detail, row, column


class Unavailable(Exception):
    """The service could not be reached or failed. The request may or may not have been stored."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class Client:
    """Every call raises `Refused` or `Unavailable` if it fails.

    Passing failures are retried, with doubling waits. A table keeps one `Idempotency-Key` through its
    retries, so it is stored once. `transport` is httpx's, as for a private certificate authority or a proxy.
    """

    def __init__(
        self,
        url: str,
        key: str,
        *,
        timeout: float = 120,
        retries: int = 4,
        first_wait: float = 0.5,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._retries, self._first_wait = retries, first_wait
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"},
            timeout=timeout,
            transport=transport or httpx.HTTPTransport(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def create_sensor(self, name: str, targets: Sequence[str], **settings: Any) -> dict[str, Any]:
        """Not retried, since a repeat of a call that did arrive would be refused."""
        body = to_json({"name": name, "targets": targets, **settings})
        return self._call(
            "POST", "/v1/sensors", 0, content=body, headers={"Content-Type": "application/json"}
        )

    def sensor(self, name: str) -> dict[str, Any]:
        """Its settings, `ready`, `batches` and `pending`."""
        return self._call("GET", _path(name), self._retries)

    def whoami(self) -> dict[str, Any]:
        """The key's `name`, `scope` and `sensor`."""
        return self._call("GET", "/v1/whoami", self._retries)

    def errors(self, name: str) -> dict[str, Any]:
        return self._call("GET", _path(name, "errors"), self._retries)

    def wait(self, name: str, seconds: float = 600) -> None:
        """Returns once the sensor is ready and its lanes have no work left, or raises TimeoutError."""
        deadline = time.monotonic() + seconds
        while not (state := self.sensor(name))["ready"] or state["pending"]:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{name!r} is still at work, or has no history, after {seconds} s")
            time.sleep(0.25)

    def predict(self, name: str, table: Table, *, dry_run: bool = False) -> Predictions:
        return Predictions.model_validate(self.send(name, "predict", table, dry_run=dry_run))

    def add_history(self, name: str, table: Table, *, more: bool = False, dry_run: bool = False) -> Receipt:
        return Receipt.model_validate(self.send(name, "history", table, more=more, dry_run=dry_run))

    def add_labels(self, name: str, table: Table, *, dry_run: bool = False) -> Receipt:
        return Receipt.model_validate(self.send(name, "labels", table, dry_run=dry_run))

    def add_batch(self, name: str, table: Table, *, dry_run: bool = False) -> Receipt:
        return Receipt.model_validate(self.send(name, "batches", table, dry_run=dry_run))

    def predictions(
        self, name: str, start: datetime | int | None = None, end: datetime | int | None = None
    ) -> Iterator[Prediction]:
        """Those served from `start` up to `end`, oldest first. A sensor without times takes row numbers."""
        return map(Prediction.model_validate, self._pages(name, "predictions", start, end))

    def labels(
        self, name: str, start: datetime | int | None = None, end: datetime | int | None = None
    ) -> Iterator[Label]:
        return map(Label.model_validate, self._pages(name, "labels", start, end))

    def _pages(self, name: str, part: str, start: object, end: object) -> Iterator[Any]:
        span = {"from": start, "to": end}
        params = {key: str(value) for key, value in span.items() if value is not None}
        while True:
            page = self._call("GET", _path(name, part), self._retries, params=params)
            yield from page[part]
            if page["next"] is None:
                return
            params["after"] = page["next"]

    def send(
        self,
        name: str,
        part: str,
        table: Table,
        *,
        key: str | None = None,
        method: str = "POST",
        **query: Any,
    ) -> Any:
        """Any call that takes a table, with its reply as JSON. `key` is the `Idempotency-Key`."""
        if isinstance(table, Path):
            table = table.read_bytes()
        elif not isinstance(table, bytes | str):
            table = to_json({"rows": table}, fallback=_plain)
        params = {option: value for option, value in query.items() if value}
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        return self._call(
            method, _path(name, part), self._retries, content=table, params=params, headers=headers
        )

    def _call(self, method: str, path: str, retries: int, **options: Any) -> Any:
        for attempt in range(retries + 1):
            wait = self._first_wait * 2**attempt
            try:
                reply = self._http.request(method, path, **options)
            except httpx.TransportError as error:
                cause, status = f"{type(error).__name__}: {error}", None
            else:
                if reply.is_success:
                    return reply.json()
                is_problem = reply.headers.get("content-type", "").startswith("application/problem+json")
                problem: dict[str, Any] = reply.json() if is_problem else {"detail": reply.reason_phrase}
                if reply.status_code < 500 and reply.status_code not in _PASSING:
                    raise Refused(
                        reply.status_code, problem["detail"], problem.get("row"), problem.get("column")
                    )
                cause, status = f"{reply.status_code}: {problem['detail']}", reply.status_code
                if reply.status_code not in _PASSING:
                    break
                asked = reply.headers.get("retry-after", "")
                wait = max(wait, int(asked) if asked.isdecimal() else 0)
            if attempt < retries:
                time.sleep(min(wait, _LONGEST_WAIT))
        raise Unavailable(cause, status)


def _path(name: str, part: str = "") -> str:
    return f"/v1/sensors/{quote(name, safe='')}/{part}".rstrip("/")


def _plain(value: Any) -> Any:
    """numpy's scalars as Python's, and anything else as its text."""
    return value.item() if hasattr(value, "item") else str(value)
