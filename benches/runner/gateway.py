"""A real game gateway's process under bots, and then bare quinn moving the same datagrams."""

from .crowd import TICK_HZ, play, write_assets
from .programs import Failure, output, peer
from .servers import Sandbox
from .table import Row, note


def rows(bots: int, seconds: int) -> list[Row]:
    bare_quinn = peer("bare-quinn")
    note(f"gateway: {bots} bots")
    with Sandbox() as sandbox:
        roles = sandbox.cluster("--assets", write_assets(sandbox.folder, bots, "walk"))
        url = roles["appmgr"].url
        load = play(sandbox, url, roles["game"], roles["space"], bots, seconds, "walk")
    if load.bots["entered"] < bots or load.bots["disconnects"]:
        raise Failure(f"the gateway did not hold its bots: {load.bots['error_messages']}")

    # What the gateway relayed, with the few bytes that address each message. Reliable frames
    # count as datagrams going up, and as part of the state packets going down.
    down_hz = load.bots["updates_per_second"]
    down_bytes = load.rates["space_sent_bytes_total"] / load.clients / down_hz
    up_hz = load.rates["space_inbox_length_sum"] / load.clients
    up_bytes = load.rates["space_received_bytes_total"] / load.clients / up_hz
    traffic = (
        f"--clients {load.clients} --seconds {seconds} --down-bytes {down_bytes:.0f}"
        f" --down-hz {down_hz:.1f} --up-bytes {up_bytes:.0f} --up-hz {up_hz:.1f}"
    )
    note(f"gateway: bare-quinn {traffic}")
    plain, tuned = (output(bare_quinn, *traffic.split(), *it)[0] for it in ([], ["--fewer-acks"]))

    what, cpu = f"game gateway, {load.clients} clients", "cpu_us_per_client_tick"
    ours = (f"{what}: CPU per client per tick", load.cpu_us_per_client_tick(), "µs")
    return [
        Row(*ours, ("<=", 0.7), ("bare quinn", plain[cpu])),
        Row(*ours, against=("bare quinn, fewer acks", tuned[cpu])),
        Row(
            f"{what}: UDP bytes per client per tick",
            load.bots["bytes_down_per_second"] / TICK_HZ,
            "B",
            against=("bare quinn", plain["bytes_per_client_tick"]),
        ),
    ]
