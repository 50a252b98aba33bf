"""One thread for linear algebra.

The order of a sum depends on the number of threads, so results are reproducible only with a fixed one. The
matrices are small, and the cores are better spent on trials. This module must not import numpy.
"""

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""Environment variables, which count only if they are set before numpy is imported."""


def safety_seconds(estimated: float) -> float:
    """When to give up on work that no budget in seconds limits. Generous, since a machine may be loaded."""
    return 60 + 20 * estimated
