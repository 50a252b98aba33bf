"""A plant's databases on loopback: SQLite, PostgreSQL and MariaDB."""

import getpass
import subprocess
from contextlib import suppress
from itertools import count

from sqlalchemy import NullPool, create_engine, text
from sqlalchemy.exc import OperationalError

from tests.connect.parts import Process, need
from tests.harness import free_port, until

_numbers = count()


class Lims:
    """Call it with a statement. Its `url` is the one for the connector's file."""

    def __init__(self, url):
        own = url.replace("postgresql:", "postgresql+psycopg:").replace("mariadb:", "mariadb+pymysql:")
        self.url, self.engine = url, create_engine(own, poolclass=NullPool)
        self.kind = self.engine.name
        self.time = {"sqlite": "text", "postgresql": "timestamp", "mariadb": "datetime"}[self.kind]
        """The type of a time without an offset."""

    def __call__(self, statement):
        with self.engine.begin() as connection:
            connection.execute(text(statement))


class MariaDb(Process):
    """It has no accounts, which saves installing its system tables."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"mariadb://root@127.0.0.1:{self.port}"

    def start(self):
        options = {
            "datadir": self.folder,
            "socket": self.folder / "socket",
            "log-error": self.folder / "log",
            "user": getpass.getuser(),
            "bind-address": "127.0.0.1",
            "port": self.port,
            "innodb-log-file-size": "4M",
            "innodb-flush-log-at-trx-commit": 0,
        }
        command = [need("mariadbd"), "--no-defaults", "--skip-grant-tables"]
        self.process = subprocess.Popen([*command, *(f"--{key}={value}" for key, value in options.items())])

        def answers():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(OperationalError):
                Lims(self.url)("select 1")
                return True

        until(answers, 60, "MariaDB")
        return self

    def new_database(self):
        name = f"test{next(_numbers)}"
        Lims(self.url)(f"create database {name}")
        return f"{self.url}/{name}"
