"""Measurements behind the figures in docs/benchmarks. Each module is one command."""

import os

# As the command line does. It is written out, so that a release with another layout can be measured too.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
