"""`dev` and a whole Colyseus server, each under real clients that walk and do nothing else."""

import time

from . import end_to_end
from .crowd import OBSERVERS, SETTLING_SECONDS, map_side
from .programs import Failure, colyseus
from .servers import Sandbox, Server, free_port, next_line
from .table import Row, note


def rows(bots: int, seconds: int) -> list[Row]:
    steps = _colyseus(bots, seconds, "steps")
    walking = end_to_end.measure(bots, seconds, "walk")
    goals = _colyseus(bots, seconds, "goals")
    standing = end_to_end.measure(bots, seconds, "stand")
    what = f"{bots} walking clients"
    ours = (f"{what}: the whole server's CPU", walking.cores, "cores")
    return [
        Row(*ours, (">=", 3), ("Colyseus sending steps", steps), times_less=True),
        Row(*ours, (">=", 1.5), ("Colyseus sending goals", goals), times_less=True),
        *end_to_end.describe(what, bots, walking),
        Row(
            f"{bots} standing clients: the whole server's CPU",
            standing.cores,
            "cores",
            ("<=", 0.1),
            ("walking", walking.cores),
        ),
    ]


def _colyseus(bots: int, seconds: int, send: str) -> float:
    """The share of a core that its server uses."""
    note(f"Colyseus: {bots} bots, sending {send}")
    with Sandbox() as sandbox:
        flags = ("--port", free_port(), "--send", send)
        process = sandbox.spawn("node", colyseus("server.js"), *flags)
        server = Server(process, next_line("Colyseus", process)["url"])
        sizes = ("--count", bots, "--observers", OBSERVERS, "--side", map_side(bots))
        playing = ("--seconds", SETTLING_SECONDS + seconds + 1)
        crowd = sandbox.spawn("node", colyseus("bots.js"), "--url", server.url, *sizes, *playing)
        next_line("Colyseus's bots", crowd)
        time.sleep(SETTLING_SECONDS)
        cpu, start = server.cpu_seconds(), time.monotonic()
        time.sleep(seconds)
        cores = (server.cpu_seconds() - cpu) / (time.monotonic() - start)
        seen = next_line("Colyseus's bots", crowd)
    if seen["disconnects"]:
        raise Failure(f"Colyseus dropped {seen['disconnects']} bots")
    note(f"Colyseus: {seen['visible']:.0f} in view, {seen['updates_per_second']:.1f} updates a second")
    return cores
