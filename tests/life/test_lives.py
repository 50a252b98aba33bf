"""A few short lives. `python -m benchmarks.lives SEED --days 8 --traits …` replays one."""

import pytest

from tests.life.life import live


@pytest.mark.parametrize(
    ("seed", "traits", "database_url"),
    [(1, ["analyser", "window"], "sqlite"), (3, ["lots"], "sqlite"), (4, ["grades", "limits"], "postgres")],
    indirect=["database_url"],
)
def test_a_life_breaks_no_invariant(seed, traits, database_url, tmp_path, engine):
    life = live(seed, 8, tmp_path / "home", database_url, engine, traits)
    assert life.broken == []
    assert life.counts["good"] > life.counts["predictions"] / 3
