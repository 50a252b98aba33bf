"""Measurements behind the figures in docs/benchmarks. Each module is one command."""

import os

from adaptsense.support.threads import ONE_THREAD

os.environ.update(ONE_THREAD)  # as the command line does
