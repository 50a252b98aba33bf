"""A few short lives. `python -m benchmarks.lives SEED --days 20` replays one, and runs long ones."""

import pytest

from tests.life.life import live


@pytest.mark.parametrize(
    ("seed", "database_url"), [(2, "sqlite"), (3, "sqlite"), (4, "postgres")], indirect=["database_url"]
)
def test_a_life_breaks_no_invariant(seed, database_url, tmp_path, engine):
    life = live(seed, 20, tmp_path / "home", database_url, engine)
    assert life.broken == []
    assert life.counts["good"] > life.counts["predictions"] / 3
