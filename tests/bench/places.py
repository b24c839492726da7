"""Where things are. `make bench` sets the variables."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent

# In the build tree: the probes, and what is kept between runs.
BUILT = Path(os.environ["BENCH_BUILT"])
SHIM = BUILT.parent / "faults/shim.so"
PEERS = BUILT / "peers"
CACHE = BUILT / "cache"
RESULTS = BUILT / "results.json"

# On a real disk, open to other users, and removed after the run.
SCRATCH = Path(os.environ.get("BENCH_SCRATCH", BUILT))
STAMP = SCRATCH / "stamp"
