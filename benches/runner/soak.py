"""Waves of bots that log in, teleport, play and leave, and each role's memory meanwhile."""

import itertools
import statistics
import time

from .programs import Failure
from .servers import ROLES, Sandbox, summary
from .table import Row, note

WAVE_SECONDS = 5
# The other public map, dungeons, and roaming from the start map through portals.
DESTINATIONS = (("--map", "belt"), ("--map", "wreck"), ())
MEMBER = ("--account", "ada", "--password", "secret", "--register")
# Enough for each quarter of the run to have a sample.
FEWEST_WAVES = 4
# The most that memory may grow and count as flat.
FLAT = 1.05


def rows(seconds: float, bots: int, database: str | None = None) -> list[Row]:
    """Compares the run's last quarter with its second, by when caches have filled."""
    samples: list[dict[str, float]] = []
    logins = faults = 0
    with Sandbox() as sandbox:
        roles, start = sandbox.cluster(database=database), time.monotonic()
        url = roles["appmgr"].url
        note("seconds  logins" + "".join(f"{role:>8}" for role in ROLES) + "  (MB)")
        for destination in itertools.cycle(DESTINATIONS):
            flags = ("--count", bots, "--seconds", WAVE_SECONDS, *destination)
            guests = sandbox.command("bots", url, *flags)
            # Bots are guests, and so never have a password hashed.
            member = sandbox.command("client", url, *MEMBER)
            member.communicate()
            wave = summary(guests)
            if not wave["entered"]:
                raise Failure(f"no bot entered: {wave['error_messages']}")
            for message in wave["error_messages"]:
                note(f"a bot said: {message}")
            logins += wave["entered"] + (member.returncode == 0)
            faults += wave["errors"] + wave["disconnects"] + (member.returncode != 0)
            samples.append({role: roles[role].rss_mb() for role in ROLES})
            elapsed = time.monotonic() - start
            memory = "".join(f"{mb:8.1f}" for mb in samples[-1].values())
            note(f"{elapsed:7.0f}{logins:8}{memory}")
            if elapsed >= seconds and len(samples) >= FEWEST_WAVES:
                break

    def memory_row(role: str) -> Row:
        series, quarter = [sample[role] for sample in samples], len(samples) // 4
        early, late = map(statistics.median, (series[quarter : 2 * quarter], series[-quarter:]))
        what = f"soak: {role}'s memory in the last quarter"
        return Row(what, late, "MB", ("<=", FLAT), ("the second", early))

    what = f"soak: errors and disconnects in {logins:,} logins"
    return [*map(memory_row, ROLES), Row(what, faults, "", ("<=", 0))]
