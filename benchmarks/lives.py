"""Seeded lives of a sensor, through the service and its storage. One seed replays one life.

python -m benchmarks.lives FIRST_SEED [LAST_SEED] [--days 365] [--postgres-every 4] [--traits grades lots]
"""

import argparse
import logging
import sys
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from adaptsense.models.weka.engine import Engine
from tests.harness import Postgres
from tests.life.life import live
from tests.life.traits import TRAITS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--postgres-every", type=int, default=4, help="seeds that it divides use PostgreSQL")
    parser.add_argument(
        "--traits", nargs="*", choices=TRAITS, help="of every plant; by default they are drawn"
    )
    parser.add_argument("--log", action="store_true", help="show the service's warnings")
    options = parser.parse_args()
    logging.basicConfig(level=logging.WARNING if options.log else logging.CRITICAL)
    seeds, counts, broken = range(options.first, (options.last or options.first) + 1), Counter(), Counter()
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        engine = stack.enter_context(Engine(workers=1))
        postgres = cache(lambda: stack.enter_context(Postgres()))
        for seed in seeds:
            url = None if seed % options.postgres_every else postgres().new_database()
            started = time.monotonic()
            with TemporaryDirectory() as folder:
                try:
                    life = live(seed, options.days, Path(folder) / "home", url, engine, options.traits)
                    findings = dict(reversed(life.broken))
                    counts += life.counts
                except Exception:
                    findings = {"every request is answered": traceback.format_exc(limit=-4)}
            broken.update(findings.keys())
            print(f"seed {seed}: {'BROKEN' if findings else 'ok'} in {time.monotonic() - started:.0f} s")
            for invariant, detail in findings.items():
                print(f"  {invariant}: {detail}")
            sys.stdout.flush()
    print(f"{len(seeds)} lives: {dict(counts)}\nLives that broke each invariant: {dict(broken) or 'none'}")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
