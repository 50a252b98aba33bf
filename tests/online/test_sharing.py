"""Work that lanes share is done once, and only for the same inputs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from adaptsense.support.sharing import digest, shared


def test_threads_that_ask_at_once_get_one_result():
    key, workers = object(), []

    def work():
        workers.append(threading.get_ident())
        time.sleep(0.05)
        return np.zeros(3)

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: shared(key, work), range(4))
    assert len(workers) == 1 and all(other is first for other in others)


def test_a_failure_and_a_huge_result_are_not_kept():
    key = object()
    with pytest.raises(ZeroDivisionError):
        shared(key, lambda: 1 / 0)
    assert len(shared(key, lambda: np.zeros(10**7))) == 10**7
    assert shared(key, lambda: "again") == "again"


def test_a_digest_tells_shapes_types_and_states_apart():
    zeros, states = np.zeros(4), np.array(["a", "b"], object)
    inputs = [
        [zeros],
        [zeros.reshape(2, 2)],
        [zeros.astype(int)],
        [zeros[:2], zeros[2:]],
        [zeros[:0]],
        [states],
        [states[::-1]],
    ]
    assert len({digest(*arrays) for arrays in inputs}) == len(inputs)
    assert digest(np.arange(6)[::2], states) == digest(np.array([0, 2, 4]), states.copy())
