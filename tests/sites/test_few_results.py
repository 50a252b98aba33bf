"""Far more tags than lab results."""

import numpy as np

from tests.strategies.auto.plants import lane, noise, tags


def test_with_fifteen_results_that_no_tag_explains_it_is_about_as_good_as_their_mean():
    ours = plain = 0
    for seed in range(6):
        y = noise(25, 1, seed)
        ours += lane(tags(25, 44, seed + 10), y, train=15, size=5).mae
        plain += np.abs(y[15:] - y[:15].mean()).mean()
    assert ours < 1.08 * plain
