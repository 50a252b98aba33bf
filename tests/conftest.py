import os
from pathlib import Path

import pytest
from hypothesis import settings

from adaptsense.support.threads import ONE_THREAD
from tests.harness import Postgres, Running

os.environ.update(ONE_THREAD)  # as the command line does
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def engine():
    from adaptsense.models.weka.engine import Engine

    with Engine(workers=1) as engine:
        yield engine


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(os.environ.get("ADAPTSENSE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "catalyst.csv").exists():
        pytest.skip("the public plant data is absent; set ADAPTSENSE_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def postgres():
    if not Postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A running service on SQLite, shared by many tests: give each its own sensor."""
    with Running(tmp_path_factory.mktemp("service") / "home") as running:
        yield running


@pytest.fixture(scope="session")
def postgres_service(postgres, tmp_path_factory):
    with Running(tmp_path_factory.mktemp("service") / "home", postgres.new_database()) as running:
        yield running


@pytest.fixture(params=["service", "postgres_service"], ids=["sqlite", "postgres"])
def each_service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """An empty database of each kind; None means SQLite in the data folder."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would skip")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if (
        report.skipped
        and item.config.getoption("--no-skips")
        and " is absent; set ADAPTSENSE_TEST_" not in str(report.longrepr)
    ):
        report.outcome = "failed"
    return report
