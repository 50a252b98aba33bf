import numpy as np
import pytest
from scipy.stats import norm

from adaptsense.domain.problems import UnreadableModel
from adaptsense.domain.settings.sable import SableSettings
from adaptsense.models.sable.experts import Trainer
from adaptsense.models.sable.inputs import Inputs
from adaptsense.models.sable.mechanisms import WINDOWS, candidates, cross_validate, first_pool
from adaptsense.models.sable.state import SableState
from adaptsense.online.replay import Plan
from benchmarks.sable_common import mae
from benchmarks.sable_lookahead import best_shares, improvement_ratios, look_ahead
from tests.plants import drifting, settings_for


def regime(level, seed=0, rows=40, slope=1.0, noise=0.05):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    return np.column_stack([x, level + slope * x[:, 0] + rng.normal(0, noise, rows)])


def trainer_for(table, **settings):
    return Trainer.of(SableSettings(**settings), table[:0], table)


def grown(*batches, mechanism="AM4", **settings):
    pool = first_pool(batches[0], trainer_for(batches[0], **settings))
    for batch in batches[1:]:
        pool = candidates(pool, batch, trainer_for(batch, **settings))[mechanism]
    return pool


def test_weights_follow_equations_7_to_11():
    batch, x = regime(0.3, seed=1, rows=WINDOWS), regime(0, seed=2, rows=5)[:, :-1]
    pool = grown(regime(0), batch, scale=False, kernel=0.7)
    y, likelihoods = batch[:, -1], []
    for expert, fitted, opinions in zip(
        pool.experts, pool.opinions(batch[:, :-1]), pool.opinions(x), strict=True
    ):
        along_y = np.exp(-((fitted - y) ** 2)) * norm.pdf(opinions[:, None], y, 0.7 * y.std())
        along_x = [norm.pdf((x @ a)[:, None], t := batch[:, :-1] @ a, 0.7 * t.std()) for a in expert.axes]
        likelihoods.append(np.prod((along_y * along_x).mean(axis=2), axis=0))
    assert len(likelihoods) == 2
    assert pool.predict(x) == pytest.approx(np.average(pool.opinions(x), axis=0, weights=likelihoods))


def test_each_expert_learns_the_rows_that_it_wins():
    pool = grown(regime(0), regime(10))
    batch = np.vstack([regime(0, 1, rows=15), regime(10, 2, rows=25)])
    made = candidates(pool, batch, trainer_for(batch))
    assert [expert.summary.weight for expert in made["AM1"].experts] == [55, 65]
    assert [expert.summary.weight for expert in made["AM2"].experts] == [25, 35]
    assert made["AM0"] is pool
    assert made["AM1"].descriptors is pool.descriptors


@pytest.mark.parametrize(("scale", "weight"), [(False, 40), (True, 42)])
def test_only_the_papers_expert_ignores_a_few_rows(scale, weight):
    pool = grown(regime(0), regime(0, 1, rows=2), mechanism="AM1", scale=scale)
    assert pool.experts[0].summary.weight == weight


def test_new_descriptors_bring_back_an_old_expert():
    pool, batch, later = grown(regime(0), regime(10)), regime(0, 1), regime(0, 2)
    again = candidates(pool, batch, trainer_for(batch))["AM3"]
    assert again.experts == pool.experts
    assert again.error(later) < 0.1 < 9 < pool.error(later)


def test_descriptor_update_weights():
    batches = regime(0), regime(100), regime(200)
    descriptors = grown(*batches, mechanism="AM3", descriptor_memory=0.25).descriptors
    assert len(descriptors.mass) <= WINDOWS
    shares = np.bincount(np.round(descriptors.table[:, -1] / 100).astype(int), descriptors.mass)
    assert shares == pytest.approx([0.25 * 0.25, 0.25 * 0.75, 0.75], abs=0.02)


def test_alike_experts_merge_into_the_newer():
    (expert,) = grown(regime(0, noise=0), regime(0, 1, rows=30, noise=0), latent=2).experts
    assert expert.summary.weight == 30


def test_experts_that_agree_only_on_average_stay_apart():
    centred = regime(0, slope=-1)
    assert len(grown(regime(0), np.vstack([centred, -centred])).experts) == 2


def test_a_full_pool_drops_its_worst_expert():
    pool = grown(regime(10), regime(50), regime(20), regime(0), experts=3)
    assert [round(expert.level, -1) for expert in pool.experts] == [10, 20, 0]


def test_cross_validation_adds_an_expert_after_a_jump():
    batch = regime(10, 1, slope=-1)
    assert cross_validate(grown(regime(0, rows=500)), batch, trainer_for(batch)) == "AM4"


def test_every_candidate_survives_packing():
    batch = np.vstack([regime(0.2, 1), regime(1.2, 2)])
    pools = candidates(grown(regime(0), regime(1)), batch, trainer_for(batch))
    arrays = SableState(Inputs(np.array([[0, -1], [1, -1]])), pools).pack()
    loaded = SableState.unpack(arrays).pools
    assert [(name, pool.error(batch)) for name, pool in loaded.items()] == [
        (name, pytest.approx(pool.error(batch))) for name, pool in pools.items()
    ]
    assert len(arrays["experts"]) == 2 + 2 + 2 + 1
    with pytest.raises(UnreadableModel):
        SableState.unpack({**arrays, "members": arrays["members"] + 50})


def test_one_step_of_the_look_ahead_is_sable_optimal():
    dataset, settings = drifting(280), settings_for(sable={"scale": False})
    batches = np.split(np.column_stack([dataset.rows.x, dataset.results["y"]]), 7)
    levels = list(look_ahead(batches, settings.sable, 3))
    errors = [grown(batches[0], scale=False).error(batches[1]), *(level.last(1).min() for level in levels)]
    optimal = mae(dataset, settings, "sable-optimal", Plan(40, batch_size=40))
    assert np.mean(errors) == pytest.approx(optimal["y"])
    full = levels[2:]
    assert all(level.last(3).min() <= level.last(2).min() <= level.last(1).min() for level in full)
    assert best_shares(full).sum() == pytest.approx(1)
    assert improvement_ratios(full).shape == (2 * 5, 5)
