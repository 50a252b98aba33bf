"""Run a query on the user's database, within limits on time and size. Nothing is ever committed."""

import threading
import time
from collections import Counter
from concurrent.futures import Future, wait
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from sqlalchemy import URL, Connection, Engine, NullPool, bindparam, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, ProgrammingError

from adaptsense.connect.config import Sql
from adaptsense.connect.reporting import Troubles, hide
from adaptsense.connect.sql.query_text import SINCE
from adaptsense.domain.problems import BadInput

MAX_CELLS = 10_000_000
"""In one query's result, which is sorted in memory."""
LOCK_SECONDS = 5
SLOW_SECONDS = 10.0
"""After which a query that still runs is reported."""
_ROWS_AT_ONCE = 2000
_PACKAGES = {  # by module, where the two names differ
    "MySQLdb": "mysqlclient",
    "mysql": "mysql-connector-python",
    "psycopg2": "psycopg2-binary",
}
Row = tuple[Any, ...]
Result = tuple[list[str], list[Row]]


class Database:
    def __init__(self, source: Sql, folder: Path) -> None:
        self._url = url = _url(source, folder)
        self._seconds = source.timeout.total_seconds()
        self.place = URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database)

    @cached_property
    def _engine(self) -> Engine:
        try:
            return create_engine(self._url, poolclass=NullPool, hide_parameters=True)
        except ImportError as error:
            module = (error.name or self._url.get_driver_name()).partition(".")[0]
            package = _PACKAGES.get(module, module)
            raise BadInput(f"its driver is missing; install it with `pip install {package}`") from None
        except NoSuchModuleError:
            raise BadInput(
                f"{self._url.drivername}:// is unknown; mend the `url`, or install its SQLAlchemy dialect"
            ) from None

    def run(self, query: str, since: Any, troubles: Troubles) -> Result:
        """The query gets a thread of its own, since no driver's call is sure to return."""
        answer = Future[Result]()

        def ask() -> None:
            try:
                answer.set_result(self._answer(query, since))
            except Exception as error:
                answer.set_exception(error)

        started, advice = time.monotonic(), "look for a lock on its tables, or give the cursor an index"
        threading.Thread(target=ask, daemon=True).start()
        if not wait([answer], min(SLOW_SECONDS, self._seconds)).done and self._seconds > SLOW_SECONDS:
            troubles.report("the query", f"it has had no answer for over {SLOW_SECONDS:g} s; {advice}")
            wait([answer], self._seconds - SLOW_SECONDS)
        if time.monotonic() - started >= self._seconds and (not answer.done() or answer.exception()):
            raise BadInput(f"the query had no answer in {self._seconds:g} s; {advice}, or raise `timeout`")
        troubles.clear("the query")
        if _is_lock(answer.exception()):
            raise BadInput("a table of the query is locked; its rows wait until the lock's holder ends it")
        return answer.result()

    def _answer(self, query: str, since: Any) -> Result:
        if self._url.get_backend_name() == "sqlite" and not Path(self._url.database or "").is_file():
            raise BadInput("there is no such file")
        try:
            return self._fetch(query, since)
        except ProgrammingError as error:
            if since is not None or self._engine.name != "postgresql":
                raise
            # PostgreSQL takes a bare null for an interval in `:since - interval '5 minutes'`.
            try:
                return self._fetch(SINCE.sub("cast(null as timestamptz)", query), None)
            except ProgrammingError:
                raise error from None

    def _fetch(self, query: str, since: Any) -> Result:
        statement = text(query)
        if "since" in statement.compile().params:
            # PostgreSQL cannot tell the type of a bound null in `:since is null`, so that is spelt out.
            statement = statement.bindparams(bindparam("since", since, literal_execute=since is None))
        rows: list[Row] = []
        with self._engine.connect() as connection:
            self._prepare(connection)
            with connection.execute(statement, execution_options={"stream_results": True}) as result:
                names = list(result.keys())
                for part in result.partitions(_ROWS_AT_ONCE):
                    rows += map(tuple, part)
                    if len(rows) * len(names) > MAX_CELLS:
                        raise BadInput(
                            f"the query gives over {MAX_CELLS:,} cells; order it by the cursor, and limit "
                            "its rows. The rows that share one value of the cursor must fit in that"
                        )
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise BadInput(f"the query gives two columns named {twice[0]!r}")
        return names, rows

    def _prepare(self, connection: Connection) -> None:
        """Have the database itself end a query that we give up on."""
        driver: Any = connection.connection.driver_connection
        dialect, milliseconds = connection.dialect, round(self._seconds * 1000)
        if dialect.name == "postgresql":
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {round(LOCK_SECONDS * 1000)}")
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {milliseconds}")
            if dialect.driver == "psycopg":
                for kind in ("date", "timestamp", "timestamptz"):
                    driver.adapters.register_loader(kind, _TimeOrText)
        elif dialect.name in ("mysql", "mariadb"):
            limit = (
                f"max_statement_time = {self._seconds}"
                if getattr(dialect, "is_mariadb", False)
                else f"max_execution_time = {milliseconds}"
            )
            # Its drivers read a result to its end, and throw it away, before they close it.
            most = f"sql_select_limit = {MAX_CELLS + 1}"
            connection.exec_driver_sql(f"SET SESSION lock_wait_timeout = {LOCK_SECONDS}, {limit}, {most}")
        elif dialect.name == "sqlite":
            deadline = time.monotonic() + self._seconds
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
            driver.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)


class _TimeOrText(Loader):
    """A time that Python cannot hold, such as `infinity`, comes as text instead of failing the query."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual: Any = psycopg.adapters.get_loader(oid, self.format)
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return bytes(data).decode()


def _is_lock(error: BaseException | None) -> bool:
    """By the codes of PostgreSQL, SQLite and MariaDB."""
    cause = error.orig if isinstance(error, DBAPIError) else None
    return cause is not None and (
        getattr(cause, "sqlstate", None) == "55P03"
        or getattr(cause, "sqlite_errorname", None) == "SQLITE_BUSY"
        or cause.args[:1] == (1205,)
    )


def _url(source: Sql, folder: Path) -> URL:
    try:
        url = make_url(source.url)
    except (ArgumentError, ValueError):
        raise BadInput("a SQL source's `url` must look like postgresql://USER@HOST/NAME") from None
    if url.host and "@" in url.host:
        raise BadInput("a SQL source's password has an @ in it; give it as `password`, outside the `url`")
    hide(url.password or "")
    if url.drivername in ("postgres", "postgresql"):
        patience = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10"}
        url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
    if url.drivername in ("mysql", "mariadb") and not find_spec("MySQLdb") and find_spec("pymysql"):
        url = url.set(drivername=f"{url.drivername}+pymysql")
    if url.get_backend_name() == "sqlite":
        url = url.set(database=str(folder / (url.database or "")))
    return url.set(password=source.password) if source.password else url
