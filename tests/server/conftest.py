import pytest

from tests.server.site import Site


@pytest.fixture
def site(tmp_path, database_url, engine):
    site = Site(tmp_path / "home", database_url, engine)
    yield site
    site.service.database.close()
