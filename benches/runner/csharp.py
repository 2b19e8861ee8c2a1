"""What a frame costs the C# client among moving bots, on .NET 8 and on Mono."""

import subprocess
import sys

from .crowd import write_assets
from .programs import ROOT, Failure, native_library, output
from .servers import Sandbox, next_line
from .table import Row

DOTNET = ROOT / "tests/dotnet"
# A few stand still at any moment.
BOTS = 110
# So small that everyone sees everyone.
MAP_SIDE = 28


def rows() -> list[Row]:
    measured = []
    with Sandbox() as sandbox:
        written = sandbox.folder
        next_line("sdk", sandbox.command("sdk", "csharp", written / "sdk"))
        build = [
            *(str(DOTNET), "build", "--disable-build-servers", "--configuration", "Release"),
            *(f"-p:Written={written}", f"-p:EvershardLibraryDir={native_library().parent}"),
        ]
        if subprocess.run(build, cwd=ROOT / "benches/csharp", stdout=sys.stderr, check=False).returncode:
            raise Failure("the C# benchmark did not build; tests/install installs .NET and Mono")
        assets = write_assets(sandbox.folder, BOTS, "walk", MAP_SIDE)
        url = sandbox.server("dev", "--assets", assets).url
        sandbox.command("bots", url, "--count", BOTS, "--seconds", 300, "--behaviour", "walk")
        for name, runtime in ((".NET 8", DOTNET), ("Mono", "mono")):
            [result] = output(runtime, written / "Bench/bin/Bench.dll", url, BOTS)
            what = f"C# on {name}"
            measured += [
                Row(f"{what}: entities that move in a frame", result["moving"], "", (">=", 100)),
                Row(f"{what}: a frame", result["mean_ms"], "ms", ("<=", 0.2)),
                Row(f"{what}: a frame, p99", result["p99_ms"], "ms"),
                Row(f"{what}: garbage in 600 frames", result["garbage"], "bytes", ("<=", 0)),
            ]
    return measured
