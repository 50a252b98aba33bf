"""Which of a poll's predictions is the one to write."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from adaptsense.client import Prediction
from adaptsense.connect.board import Board

YEARS = 10**9


def post(board, *ages):
    """Each prediction's value is its row's age. Returns the value to write."""
    now = time.time()
    fields = dict.fromkeys(("id", "intervals", "state", "probabilities", "version"))
    fields |= {"quality": "good", "qualities": {"y": "good"}, "reasons": [], "strategy": ""}
    predictions = [
        Prediction(**fields, time=datetime.fromtimestamp(now - age, UTC), values={"y": age}) for age in ages
    ]
    board.post("s", predictions, now)
    return board.output("s", None, timedelta(seconds=30)).value


@pytest.mark.parametrize(
    ("ages", "written"), [((9, -YEARS, 5), 5), ((9, -45), 9), ((9, -2, -YEARS), -2), ((-YEARS,), None)]
)
def test_a_row_stamped_ahead_does_not_win_its_poll(ages, written):
    assert post(Board(), *ages) == written


def test_a_row_stamped_ahead_holds_no_later_poll_back():
    board = Board()
    assert [post(board, -YEARS), post(board, 20), post(board, 15, -YEARS), post(board, 10)] == [
        None,
        20,
        15,
        10,
    ]
    assert [post(board, -2), post(board, 25)] == [-2, -2]
