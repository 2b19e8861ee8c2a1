"""`dev` and its bots, sharing this machine."""

import time

from .crowd import Behaviour, Load, play, write_assets
from .programs import Failure, evershard
from .servers import Sandbox
from .table import Row, note

# 20 Hz, less what a window's two ends can cut off.
HELD_HZ = 19.8
IDLE_SECONDS = 3


def measure(bots: int, seconds: int, behaviour: Behaviour) -> Load:
    note(f"dev: {bots} bots, --behaviour {behaviour}")
    with Sandbox() as sandbox:
        dev = sandbox.server("dev", "--assets", write_assets(sandbox.folder, bots, behaviour))
        load = play(sandbox, dev.url, dev, dev, bots, seconds, behaviour)
    for message in load.bots["error_messages"]:
        note(f"a bot said: {message}")
    return load


def rows(bots: int, seconds: int) -> list[Row]:
    """With the sample game's plugins, and its bots."""
    return describe(f"{bots} bots of the sample game", bots, measure(bots, seconds, "game"))


def describe(what: str, bots: int, load: Load) -> list[Row]:
    latency = load.bots["input_to_update_ms"]
    if not latency["samples"]:
        raise Failure("no bot saw itself move")
    dropped = bots - load.bots["entered"] + load.bots["disconnects"] + load.bots["resumes"]
    return [
        Row(f"{what}: players in view", load.visible, ""),
        Row(f"{what}: ticks", load.rates["space_tick_seconds_count"], "Hz", (">=", HELD_HZ)),
        Row(f"{what}: updates that a bot gets", load.bots["updates_per_second"], "Hz"),
        Row(f"{what}: input to update, p99", latency["p99"], "ms", ("<=", 150)),
        Row(f"{what}: dropped, resumed or kept out", dropped, "", ("<=", 0)),
        Row(f"{what}: the server's CPU", load.cores, "cores"),
        Row(f"{what}: the server's memory", load.rss_mb, "MB"),
    ]


def most(bots: int, seconds: int) -> list[Row]:
    """Adds a quarter more bots until a target is missed. Gives the last run that held, and that."""
    held: list[Row] = []
    while True:
        try:
            tried = rows(bots, seconds)
        except Failure as failure:
            if not held:
                raise
            note(f"{bots} bots: {failure}")
            return held
        if any(row.is_met() is False for row in tried):
            return held + tried
        held, bots = tried, bots + max(bots // 4, 1)


def idle() -> list[Row]:
    """With the built-in assets."""
    evershard()
    with Sandbox() as sandbox:
        start = time.monotonic()
        dev = sandbox.server("dev")
        ready = Row("dev: ready after", (time.monotonic() - start) * 1000, "ms")
        time.sleep(IDLE_SECONDS)
        empty = Row("dev: memory when idle", dev.rss_mb(), "MB")
        account = ("--account", "ada", "--password", "secret", "--register")
        client = sandbox.command("client", dev.url, *account)
        client.communicate()
        if client.returncode != 0:
            raise Failure("the client could not log in")
        time.sleep(IDLE_SECONDS)
        return [ready, empty, Row("dev: memory after one login", dev.rss_mb(), "MB")]
