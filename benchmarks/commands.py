"""The commands around learning, from start to exit, each on a small and a large input."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fiery_ros.sim.drive import Drive
from fiery_ros.sim.rig import load_rig
from support import tables

FIERY = Path(sys.executable).with_name("fiery")
TRAIN = "train --checkpoint demo --batch-size 4"
# A command, and its ending for a small and a large input
COMMANDS = [
    ("simulate", "--seconds 2 --out 2s", "--seconds 20 --out 20s"),
    ("simulate --rate 2", "--seconds 4 --out 4s", "--seconds 10 --out 10s"),
    ("simulate --rig 4x100", "--seconds 2 --out wide2s", "--seconds 20 --out wide20s"),
    ("simulate --rig 12x40", "--seconds 1 --out a", "--seconds 10 --out b"),
    ("replay --checkpoint demo", "2s --out c", "20s --out d"),
    ("replay --checkpoint demo --video", "2s --out e", "20s --out f"),
    ("replay --checkpoint demo --samples 10", "2s --out m", "20s --out n"),
    ("replay --checkpoint demo", "wide2s --out o", "wide20s --out p"),
    ("replay --checkpoint demo --jobs 1", "2s wide2s --out q", "20s wide20s --out r"),
    ("replay --checkpoint demo --jobs 2", "2s wide2s --out s", "20s wide20s --out t"),
    ("inspect", "2s", "20s"),
    ("build --checkpoint demo --precision int8 --calibrate", "4s", "20s"),
    ("evaluate --checkpoint demo --data sim", "--scenes 1", "--scenes 4"),
    ("evaluate --checkpoint demo --data data", "--scenes 1", "--scenes 2"),
    ("convert nuscenes data --scene 103", "--out g", "--out h --sweeps"),
    (f"{TRAIN} --data sim", "--steps 4 --out i", "--steps 24 --out j"),
    (f"{TRAIN} --data data", "--steps 4 --out k", "--steps 24 --out l"),
]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def seconds(command: str) -> float:
            environment, started_s = os.environ | {"XDG_CACHE_HOME": folder}, time.perf_counter()
            arguments = [FIERY, *command.split()]
            subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)
            return time.perf_counter() - started_s

        print(f"fiery --help: {seconds('--help'):.2f} s")
        print(f"fiery demo, with no engine cached: {seconds('demo'):.0f} s\n")
        drives = {
            f"scene-{n:04}": tables.of_drive(Drive(n, 20, load_rig())) for n in (61, 103, 916)
        }
        tables.write(Path(folder, "data"), "v1.0-mini", drives)
        print("| `fiery` | Small | Seconds | Large | Seconds | Ratio |\n|---|---|---|---|---|---|")
        for command, *endings in COMMANDS:
            small_s, large_s = (seconds(f"{command} {ending}") for ending in endings)
            small, large = endings
            cells = f"{small} | {small_s:.1f} | {large} | {large_s:.1f} | {large_s / small_s:.1f}"
            print(f"| {command} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
