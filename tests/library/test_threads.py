"""A `SoftSensor` among several threads."""

from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info, threadpool_limits

from adaptsense import SoftSensor
from adaptsense.library.threads import one_thread
from tests.library.plant import column, tags_of

PLANT = column(200)


def blas_threads():
    """A build without threads, such as cvxopt's, always has one."""
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") != "disabled"]
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


def test_blas_has_one_thread_until_the_last_caller_is_done():
    with one_thread():  # loads every pool
        pass
    with threadpool_limits(2):
        first, second = one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_threads_may_share_a_sensor():
    def live(row):
        sensor.predict(tags_of(PLANT.iloc[[row]]))
        sensor.learn(PLANT[["C5"]].iloc[[row]])

    sensor = SoftSensor(targets="C5", strategies=["last-value"]).fit(PLANT.iloc[:100])
    with sensor, threadpool_limits(2):
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(live, range(103, 200, 4)))
        assert blas_threads() == {2}
        assert (sensor.details["pending"], sensor.errors["served"]["rows"]) == (0, 25)
