import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.dashboard.recommendation import best_strategy, recommendation
from adaptsense.dashboard.report import render
from adaptsense.online.comparison import compare
from adaptsense.online.document import Score, Standing, errors_document
from adaptsense.online.metrics import Sums, Tally
from adaptsense.online.replay import Dataset
from tests.plants import drifting, run, settings_for

NOISE = 1 + 0.02 * np.random.default_rng(0).normal(size=12)


def document(errors, failures=()):
    """From each strategy's absolute error by batch, with ten rows in a batch."""
    tallies = {
        name: {batch: Tally(10, {"y": Sums(10, 10 * error)}) for batch, error in enumerate(each, 1)}
        for name, each in errors.items()
    }
    lanes = {
        name: Standing(
            len(lane),
            sum(lane.values(), Tally()),
            [Score(batch, tally, 1, failures if batch == 1 else ()) for batch, tally in lane.items()],
        )
        for name, lane in tallies.items()
    }
    return errors_document(lanes, compare(tallies))


def test_a_clear_winner_is_recommended_with_its_gains():
    text = recommendation(document({"baseline": 4 * NOISE, "auto": NOISE, "last-value": 2 * NOISE}))
    assert text.startswith("Use auto. On 120 later rows")
    assert "50% less error than repeating the last lab value, which is unlikely to be chance" in text
    assert "75% less error than the model that never adapts" in text


def test_a_lead_that_could_be_chance_is_not_advised():
    text = recommendation(document({"auto": [1] * 6 + [3] * 6, "last-value": [2.1] * 12}))
    assert text.startswith("auto did best, but is not proven")
    assert "could be chance" in text


def test_few_batches_prove_nothing():
    text = recommendation(document({"auto": [1, 1], "last-value": [9, 9]}))
    assert "not proven" in text and "too few batches" in text


def test_last_value_wins_a_tie_and_the_bound_does_not_count():
    text = recommendation(document({"auto": NOISE, "last-value": NOISE, "sable-optimal": NOISE / 9}))
    assert text.startswith("No model beat repeating the last lab value.")


def test_without_last_value_it_asks_for_it_and_names_failures():
    text = recommendation(document({"batch": 2 * NOISE, "cumulative": NOISE}, failures=["no memory"]))
    assert text.startswith("Of the strategies that ran, cumulative did best.")
    assert "Run last-value too" in text and "failed at 1 of its steps" in text


def test_a_bound_alone_gives_no_advice():
    assert recommendation(document({"sable-optimal": NOISE})).startswith("There is nothing to recommend.")


@given(
    st.dictionaries(
        st.sampled_from(["auto", "baseline", "batch", "last-value", "sable-optimal"]),
        st.lists(st.integers(0, 9), min_size=6, max_size=6),
    )
)
def test_the_best_has_the_least_error_and_is_never_the_bound(errors):
    totals = {name: sum(each) for name, each in errors.items() if name != "sable-optimal"}
    text, best = recommendation(document(errors)), best_strategy(document(errors))
    assert "sable-optimal" not in text
    assert totals.get(best) == min(totals.values(), default=None)
    if text.startswith("Use "):
        assert totals[best] < totals["last-value"]


def test_each_target_is_judged_by_itself():
    errors = {"auto": {"y": 0.01, "z": 2.6}, "last-value": {"y": 1, "z": 1}}
    tallies = {
        name: {
            b: Tally(10, {t: Sums(10, 10 * e * noise) for t, e in own.items()})
            for b, noise in enumerate(NOISE, 1)
        }
        for name, own in errors.items()
    }
    lanes = {name: Standing(12, sum(lane.values(), Tally()), []) for name, lane in tallies.items()}
    both = errors_document(lanes, compare(tallies))
    assert recommendation(both).startswith("auto beats repeating the last lab value for y, but not for z.")
    assert "For z, that is 160% more error" in recommendation(both)
    assert (best_strategy(both, "y"), best_strategy(both, "z")) == ("auto", "last-value")


def test_a_full_stop_in_a_targets_name_leaves_the_reports_headline_whole():
    plant = drifting()
    results = {"Dens. 15": plant.results["y"], "flat": np.ones(len(plant))}
    settings = settings_for(targets=list(results), limits={}, auto={"search": False})
    result = run(Dataset.of_arrays(plant.rows.x, results), settings, ["auto", "last-value"], batches=10)
    headline = "auto beats repeating the last lab value for Dens. 15, but not for flat."
    assert f"<h2>{headline}</h2>" in render(result, title="", units={})
