import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def engine():
    from adaptsense.weka.engine import Engine

    with Engine(workers=1) as engine:
        yield engine


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(os.environ.get("ADAPTSENSE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "catalyst.csv").exists():
        pytest.skip("the public plant data is absent; set ADAPTSENSE_TEST_DATA to its folder")
    return folder
