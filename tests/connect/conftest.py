import pytest

from tests.connect.databases import MariaDb


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with MariaDb(tmp_path_factory.mktemp("mariadb")) as server:
        yield server
