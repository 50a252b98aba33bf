"""The ledger, and the choice of each row's result, which the backtest and the service share."""

from dataclasses import fields, replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from adaptsense.online.ledger import UNBELIEVED, Ledger
from adaptsense.quality.lab import REMEMBERED
from adaptsense.tables.view.labels import latest_by_row


def ledger_of(y, came):
    keys = 10 * np.arange(len(y))
    return Ledger.unjudged(keys, keys, np.array(y), np.array(came))


def folded(ledger, accepted=()):
    for batch in np.unique(ledger.came):
        ledger = ledger.judged(batch, ledger.came == batch, accepted)
    return ledger


PAST = list(5 + np.sin(np.arange(40)))


def test_a_slip_is_set_aside_and_a_step_is_believed_once_it_is_confirmed():
    ledger = folded(ledger_of([*PAST, 52, 5.2, 20, 20.3, 200], [0] * 40 + [1, 2, 3, 4, 5]))
    assert ledger.learnt[40:].tolist() == [UNBELIEVED, 2, 4, 4, UNBELIEVED]
    assert ledger.lab(lambda time: 10, timed=True).held == (440,)


def test_an_accepted_result_is_believed_at_once():
    assert folded(ledger_of([*PAST, 52], [0] * 40 + [1]), accepted={400}).learnt[-1] == 1


@given(st.lists(st.sampled_from([5.0, 5.5, 4.2, 0.5, 52, 20, 20.3]), min_size=1, max_size=12))
def test_the_latest_labels_judge_a_batch_as_all_do(results):
    past = 5 + np.sin(np.arange(2 * REMEMBERED)) * np.repeat([40, 1], REMEMBERED)
    whole = ledger_of([*past, *results], [0] * len(past) + list(range(1, len(results) + 1)))
    whole = replace(whole, learnt=np.where(whole.came == 0, 0, UNBELIEVED))
    latest = Ledger(*(getattr(whole, field.name)[REMEMBERED:] for field in fields(Ledger)[:5]))
    for batch in range(1, len(results) + 1):
        whole, latest = (each.judged(batch, each.came == batch) for each in (whole, latest))
        assert (whole.learnt[REMEMBERED:].tolist(), whole.held) == (latest.learnt.tolist(), latest.held)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.booleans())))
def test_each_row_gets_its_latest_sample_that_counts(results):
    rows, sampled, counts = np.array(results, np.int64).reshape(-1, 3).T
    by_time = sorted(range(len(results)), key=lambda at: sampled[at])
    expected = {rows[at]: at for at in by_time if counts[at]}
    assert sorted(latest_by_row(rows, sampled, counts > 0)) == sorted(expected.values())
