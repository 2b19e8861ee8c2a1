"""The rows that need no sockets: `evershard bench` beside the peers, and saving."""

from dataclasses import dataclass, field

from .crowd import TICK_HZ
from .programs import Json, colyseus, evershard, output, peer, store_bench
from .table import Row, Target, note

OURS, BARE_LOOP, COLYSEUS, REPLICON = "Evershard", "bare loop", "Colyseus", "bevy_replicon"
CPU, BYTES, RSS = "cpu_ms_per_tick", "bytes_per_client_tick", "rss_mb"
TICK_BUDGET_MS = 1000 / TICK_HZ
QUIET_JSON = ("--json", "--log", "warn")


@dataclass
class Worlds:
    """Runs each workload once, however many rows use it."""

    # What the workloads' sizes and lengths are divided by.
    shrink: int
    runs: dict[tuple[str, int, int, tuple[str, ...]], Json] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.few, self.many = 1000 // self.shrink, 10_000 // self.shrink

    def plaza(self, who: str, entities: int, clients: int, *flags: str) -> Json:
        key = (who, entities, clients, flags)
        if key not in self.runs:
            note(f"plaza: {who}, {entities} entities, {clients} clients {' '.join(flags)}")
            sizes = ("--entities", entities, "--clients", clients)
            self.runs[key] = output(*self._command(who), *sizes, *flags)[0]
        return self.runs[key]

    def _command(self, who: str) -> list[object]:
        ticks = ["--ticks", 400 // self.shrink]
        # Views take about 30 ticks to fill the margin of their range.
        few_ticks = ["--warm-up", 30, "--ticks", 40 // self.shrink]
        if who == OURS:
            return [evershard(), "bench", "plaza", *QUIET_JSON, *ticks]
        if who == BARE_LOOP:
            return [peer("bare-loop"), *ticks]
        if who == COLYSEUS:
            return ["node", colyseus("main.js"), *few_ticks]
        return [peer("replicon"), *few_ticks]

    def peers(self) -> list[Row]:
        def cpu(who: str, entities: int, target: Target | None) -> Row:
            ours, theirs = (self.plaza(it, entities, self.few)[CPU] for it in (OURS, who))
            what = f"{_plaza(entities, self.few)}: CPU a tick"
            return Row(what, ours, "ms", target, (who, theirs), times_less=who != BARE_LOOP)

        return [
            cpu(BARE_LOOP, self.few, ("<=", 2)),
            cpu(COLYSEUS, self.few, (">=", 10)),
            cpu(REPLICON, self.few, (">=", 40)),
            cpu(BARE_LOOP, self.many, None),
            cpu(COLYSEUS, self.many, (">=", 50)),
        ]

    def scale(self) -> list[Row]:
        small, large = (self.plaza(OURS, count, count) for count in (self.few, self.many))
        parallel = self.plaza(OURS, self.many, self.many, "--threads", "2")
        what, wall = _plaza(self.many, self.many), "wall_ms_per_tick"
        return [
            Row(f"{what}: CPU a tick", large[CPU], "ms", ("<=", 12), (f"{self.few:,}", small[CPU])),
            Row(f"{what}: memory", large[RSS], "MB", ("<=", 300)),
            Row(
                f"{what}: wall time on two threads",
                parallel[wall],
                "ms",
                (">=", 1.6),
                ("one thread", large[wall]),
                times_less=True,
            ),
        ]

    def traffic(self) -> list[Row]:
        theirs = (COLYSEUS, self.plaza(COLYSEUS, self.few, self.few)[BYTES])
        every_tick = self.plaza(OURS, self.few, self.few)[BYTES]
        shared = self.plaza(OURS, self.few, self.few, "--share-paths")[BYTES]
        return [
            Row("bytes per client per tick", every_tick, "B", ("<=", 0.45), theirs),
            Row("bytes per client per tick, sharing paths", shared, "B", ("<=", 0.1), theirs),
        ]

    def still(self) -> list[Row]:
        moving = ("all moving", self.plaza(OURS, self.few, self.few)[CPU])
        still = self.plaza(OURS, self.few, self.few, "--moving", "1")[CPU]
        return [Row("plaza with 1% moving: CPU a tick", still, "ms", ("<=", 0.2), moving)]

    def dungeons(self) -> list[Row]:
        worlds = 500 // self.shrink
        note(f"dungeons: {worlds}")
        command = (evershard(), "bench", "dungeons", *QUIET_JSON, "--worlds", worlds, "--players")
        full, empty = (output(*command, players)[0] for players in (5, 0))
        what = f"{worlds} dungeons of 5"
        return [
            Row(f"{what}: CPU", full[CPU] / TICK_BUDGET_MS, "cores", ("<=", 1)),
            Row(f"{what}: memory", full[RSS], "MB", ("<=", 250)),
            Row("an empty world: CPU a tick", empty[CPU] * 1000 / worlds, "µs"),
        ]

    def saving(self) -> list[Row]:
        characters = 5000 // self.shrink
        run = self.plaza(OURS, characters, characters)
        worst, mean = run["worst_tick_ms"], run["wall_ms_per_tick"]
        # One tick in a second commits. All that the worst takes beyond the others is put down to it.
        share = (worst - mean) / (TICK_HZ - 1) / TICK_BUDGET_MS * 100
        what = f"{characters:,} walking characters"
        return [
            Row(f"{what}: saving, estimated from the worst tick", share, "% of budget", ("<=", 10)),
            Row(f"{what}: the worst tick", worst, "ms", ("<=", TICK_BUDGET_MS)),
        ]

    def store(self) -> list[Row]:
        characters = 5000 // self.shrink
        note(f"store: {characters} characters")
        rows = []
        for run in output(store_bench(), characters, 20 // self.shrink):
            saved = "positions and walks" if run["new_walks"] else "positions"
            cores = run["dbmgr_cores"] + run["postgres_cores"]
            what = f"{characters:,} {saved} a second: dbmgr and PostgreSQL"
            rows.append(Row(what, cores, "cores", ("<=", 0.2)))
        return rows

    def chart_panels(self) -> dict[str, dict[str, float]]:
        """The CPU time of each contender, for each size of plaza that had several."""
        panels: dict[str, dict[str, float]] = {}
        for (who, entities, clients, flags), run in self.runs.items():
            if not flags:
                panels.setdefault(_plaza(entities, clients), {})[who] = run[CPU]
        return {title: bars for title, bars in panels.items() if len(bars) > 1}


def _plaza(entities: int, clients: int) -> str:
    return f"plaza, {entities:,} entities, {clients:,} clients"
