"""The client's calls, and their retries."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, overload
from urllib.parse import quote

import httpx
from pydantic_core import to_json

from adaptsense.client.replies import Forecast, Label, Prediction, Predictions, Receipt

if TYPE_CHECKING:  # pandas is slow to import, and only those who pass or ask for a DataFrame need it
    from pandas import DataFrame

Table: TypeAlias = "Sequence[Mapping[str, Any]] | bytes | str | Path | DataFrame"
"""Rows as mappings, a DataFrame, or a table in any form that the service reads: its bytes, text or file."""

_PASSING = (408, 429, 502, 503, 504)
_LONGEST_WAIT = 30.0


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
        return self._json("POST", "/v1/sensors", 0, {"name": name, "targets": targets, **settings})

    def change(
        self,
        name: str,
        *,
        dry_run: bool = False,
        reason: str = "",
        revision: int | None = None,
        **settings: Any,
    ) -> dict[str, Any]:
        """Change settings; None restores a default. A dry run changes nothing, and tells the effects.

        It is refused if the sensor is no longer at `revision`. Under `approval` it returns `{"proposal": n}`.
        """
        return self._change("PATCH", _path(name), settings, reason, revision, dry_run=dry_run)

    def proposals(self, name: str, status: str | None = None, limit: int = 100) -> list[dict[str, Any]]:
        """Each with its dry run, newest first. `status` is "pending", "approved" or "rejected"."""
        params = {"limit": limit} | ({"status": status} if status else {})
        return self._call("GET", _path(name, "proposals"), self._retries, params=params)["proposals"]

    def approve(self, name: str, proposal: int, *, reason: str = "") -> dict[str, Any]:
        """Make the change that another key has proposed."""
        return self._call("POST", _path(name, f"proposals/{proposal}/approve"), 0, params={"reason": reason})

    def reject(self, name: str, proposal: int, *, reason: str = "") -> dict[str, Any]:
        return self._call("POST", _path(name, f"proposals/{proposal}/reject"), 0, params={"reason": reason})

    def revisions(self, name: str, limit: int = 100) -> list[dict[str, Any]]:
        """Who changed which setting, and when. Newest first."""
        return self._call("GET", _path(name, "revisions"), self._retries, params={"limit": limit})[
            "revisions"
        ]

    def versions(self, name: str, strategy: str | None = None, limit: int = 100) -> list[dict[str, Any]]:
        """Those of a strategy, by default the one that serves. Newest first."""
        params = {"limit": limit} | ({"strategy": strategy} if strategy else {})
        return self._call("GET", _path(name, "versions"), self._retries, params=params)["versions"]

    def pin(
        self,
        name: str,
        version: int,
        strategy: str | None = None,
        *,
        bias: str = "frozen",
        reason: str = "",
        revision: int | None = None,
    ) -> dict[str, Any]:
        """Serve this version until `unpin`. With `bias="live"`, its bias follows the lab.

        `reason`, `revision` and the reply are as for `change`.
        """
        body = {"version": version, "strategy": strategy, "bias": bias}
        return self._change("PUT", _path(name, "pin"), body, reason, revision)

    def unpin(self, name: str, *, reason: str = "", revision: int | None = None) -> dict[str, Any]:
        return self._change("DELETE", _path(name, "pin"), {}, reason, revision)

    def report_health(self, name: str, connector: str, health: Mapping[str, Any]) -> None:
        """Tell how a program that feeds the sensor is doing. `connector` is its own id."""
        self._json("PUT", _path(name, f"connectors/{connector}"), 0, health)

    def held(self, name: str) -> list[Label]:
        """Lab results that were not credible, and so are not learnt."""
        return [Label.model_validate(each) for each in self._pages(name, "labels", None, None, held=True)]

    def accept(
        self,
        name: str,
        *,
        id: str | None = None,
        time: datetime | str | None = None,
        target: str | None = None,
    ) -> dict[str, Any]:
        """Let the models learn the held result of that row or sample time."""
        return self._json("POST", _path(name, "labels/accept"), 0, {"id": id, "time": time, "target": target})

    def frame(
        self,
        name: str,
        part: Literal["rows", "predictions", "labels", "held", "versions", "revisions", "errors"],
        start: datetime | int | None = None,
        end: datetime | int | None = None,
    ) -> "DataFrame":
        """Stored data as a DataFrame. `start` and `end` apply to the first four parts."""
        from adaptsense.client import frames

        if part == "errors":
            return frames.errors_frame(self.errors(name))
        if part == "predictions":
            return frames.predictions_frame(list(self._pages(name, part, start, end)))
        if part == "held":
            return frames.records_frame(self._pages(name, "labels", start, end, held=True))
        if part in ("versions", "revisions"):
            return frames.records_frame(getattr(self, part)(name, limit=1000))
        return frames.records_frame(self._pages(name, part, start, end))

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

    @overload
    def predict(
        self,
        name: str,
        table: Sequence[Mapping[str, Any]] | bytes | str | Path,
        *,
        dry_run: bool = False,
        explain: bool = False,
    ) -> Predictions: ...

    @overload
    def predict(
        self, name: str, table: "DataFrame", *, dry_run: bool = False, explain: bool = False
    ) -> "DataFrame": ...

    def predict(self, name: str, table: Table, *, dry_run: bool = False, explain: bool = False) -> Any:
        """A DataFrame gets a DataFrame on the same index, with `rejected` and `notes` in its `attrs`."""
        reply = self.send(name, "predict", table, dry_run=dry_run, explain=explain)
        if isinstance(table, Sequence | Path):
            return Predictions.model_validate(reply)
        from adaptsense.client.frames import as_pandas, predictions_frame

        frame = predictions_frame(reply.pop("predictions"), as_pandas(table).index)
        frame.attrs = reply
        return frame

    def forecast(
        self, name: str, horizon: str | timedelta | int, moves: Mapping[str, float] | None = None
    ) -> Forecast:
        """The coming rows' predictions, if the tags stay or get these `moves`. Nothing is stored."""
        question = {"horizon": horizon, "moves": moves or {}}
        return Forecast.model_validate(self._json("POST", _path(name, "forecast"), self._retries, question))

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

    def _pages(self, name: str, part: str, start: object, end: object, **more: object) -> Iterator[Any]:
        span = {"from": start, "to": end, **more}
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
        elif any(hasattr(type(table), method) for method in ("to_csv", "to_pandas", "collect")):
            from adaptsense.client.frames import as_pandas, sends_index, table_of

            table = as_pandas(table)
            table, options = table_of(table, index=sends_index(table))
            query = options | query
        elif not isinstance(table, bytes | str):
            table = to_json({"rows": table}, fallback=_plain)
        params = {
            option: value for option, value in query.items() if value or (option, value) == ("lab", False)
        }
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        return self._call(
            method, _path(name, part), self._retries, content=table, params=params, headers=headers
        )

    def _change(
        self, method: str, path: str, body: object, reason: str, revision: int | None, **params: object
    ) -> dict[str, Any]:
        """One that names a revision is not retried, since a repeat of a call that did arrive is refused."""
        params |= {"reason": reason} | ({} if revision is None else {"revision": revision})
        return self._json(method, path, self._retries if revision is None else 0, body, params=params)

    def _json(self, method: str, path: str, retries: int, body: object, **options: Any) -> Any:
        content, headers = to_json(body, fallback=_plain), {"Content-Type": "application/json"}
        return self._call(method, path, retries, content=content, headers=headers, **options)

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
