"""Bots over real QUIC, on a map so sized that each sees about 100 others."""

import json
import math
import shutil
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .programs import Failure, Json
from .servers import Process, Sandbox, Server, summary, wait_for

TICK_HZ = 20
VISIBLE = 100
# Halfway between where an entity comes into view by default, and where it leaves.
REACH = 42
# Terminal clients that stand among the bots and count whom they see.
OBSERVERS = 8
SETTLING_SECONDS = 3

# As for `evershard bots`. Unless it is "game", the map has none of the sample game's plugins.
Behaviour = Literal["game", "walk", "stand"]


def map_side(bots: int) -> int:
    def seen(side: int) -> float:
        # The chance that two points of a square are within reach of each other.
        share = REACH / side
        return (bots + OBSERVERS) * (math.pi * share**2 - 8 / 3 * share**3 + share**4 / 2)

    return min(range(REACH, 2000), key=lambda side: abs(seen(side) - VISIBLE))


def write_assets(folder: Path, bots: int, behaviour: Behaviour, side: int | None = None) -> Path:
    """One empty square map, and a script that scatters those who join it."""
    side = side or map_side(bots)
    plugins = "" if behaviour == "game" else "scatter"
    assets = folder / "assets"
    (assets / "scripts").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("scatter.luau"), assets / "scripts")
    (assets / "plaza.tmx").write_text(
        f'<map version="1.10" orientation="orthogonal" width="{side}" height="{side}"'
        ' tilewidth="16" tileheight="16" infinite="0">'
        '<objectgroup id="1" name="collision"/></map>\n'
    )
    (assets / "worlds.csv").write_text(
        "name,kind,map,spawn_x,spawn_z,capacity,plugins\n"
        f"plaza,public,plaza.tmx,{side / 2},{side / 2},{bots + OBSERVERS},{plugins}\n"
    )
    return assets


@dataclass
class Load:
    """What a crowd did, once it had all entered and settled."""

    bots: Json
    clients: int
    visible: float
    # The share of a core that the game gateway's process used, and its memory.
    cores: float
    rss_mb: float
    # How fast each metric of the space's process rose, per second.
    rates: dict[str, float]

    def cpu_us_per_client_tick(self) -> float:
        return self.cores * 1e6 / self.clients / TICK_HZ


def play(
    sandbox: Sandbox,
    url: str,
    game: Server,
    space: Server,
    bots: int,
    seconds: int,
    behaviour: Behaviour,
) -> Load:
    """`game` and `space` are the processes that hold those roles: with `dev`, the same one."""

    def have_entered(players: int) -> bool:
        return space.metrics()["space_players"] >= players

    observers = [
        sandbox.command("client", url, "--register", "--account", f"eye{n}", "--password", "watch")
        for n in range(OBSERVERS)
    ]
    wait_for("the observers to enter", lambda: have_entered(OBSERVERS))
    # They outlast the measurement, and the observers' counts after it.
    playing = SETTLING_SECONDS + seconds + 2
    flags = ("--count", bots, "--seconds", playing, "--behaviour", behaviour, "--seed", 1)
    crowd = sandbox.command("bots", url, *flags)
    clients = bots + OBSERVERS
    wait_for("the bots to enter", lambda: have_entered(clients) or crowd.poll() is not None)
    time.sleep(SETTLING_SECONDS)

    before, cpu, start = space.metrics(), game.cpu_seconds(), time.monotonic()
    time.sleep(seconds)
    after, cpu, elapsed = space.metrics(), game.cpu_seconds() - cpu, time.monotonic() - start
    rss_mb = game.rss_mb()
    if crowd.poll() is not None:
        ended = summary(crowd)
        raise Failure(f"only {ended['entered']} bots entered in time: {ended['error_messages']}")
    seen = _players_seen(observers)
    return Load(
        bots=summary(crowd),
        clients=clients,
        visible=statistics.mean(seen),
        cores=cpu / elapsed,
        rss_mb=rss_mb,
        rates={name: (value - before.get(name, 0)) / elapsed for name, value in after.items()},
    )


def _players_seen(observers: list[Process]) -> list[int]:
    for observer in observers:
        if observer.poll() is not None or not observer.stdin:
            raise Failure("an observer was dropped")
        print("state", file=observer.stdin, flush=True)
    counts = []
    for observer in observers:
        events = map(json.loads, observer.stdout or [])
        state = next((event for event in events if event["event"] == "state"), None)
        if not state:
            raise Failure("an observer was dropped")
        counts.append(sum("Name" in entity["components"] for entity in state["entities"]))
    return counts
