"""Play many lives: `PYTHONPATH=tests python -m simulation 0 1000` plays the seeds from 0 to 999."""

import faulthandler
import sys
import time
import traceback

from simulation.life import play
from simulation.scenario import draw

LONGEST_LIFE = 900
"""Seconds after which a life counts as endless, and the process ends with every thread's stack."""

seeds, failed = range(*map(int, sys.argv[1:])), []
for seed in seeds:
    faulthandler.dump_traceback_later(LONGEST_LIFE, exit=True)
    began = time.monotonic()
    try:
        play(draw(seed), twice=seed % 4 == 0)
        print(f"seed {seed}: passed in {time.monotonic() - began:.1f} s", flush=True)
    except Exception:
        failed.append(seed)
        print(f"seed {seed}: FAILED\n{traceback.format_exc(-3)}", flush=True)
print(f"{len(seeds) - len(failed)} of {len(seeds)} lives passed. Failed: {failed}")
sys.exit(bool(failed))
