"""How much faster than real time the simulated cluster runs, with the seeds' own faults."""

import time

from .programs import evershard, output
from .table import Row, note


def rows(seeds: int) -> list[Row]:
    note(f"simulation: {seeds} seeds")
    command = (evershard(), "sim", "--seed", 1, "--runs", seeds, "--threads", 1, "--json")
    start = time.monotonic()
    simulated = sum(run["simulated_seconds"] for run in output(*command))
    speed = simulated / (time.monotonic() - start)
    return [Row("the simulated cluster, on one core", speed, "times real time", (">=", 50))]
