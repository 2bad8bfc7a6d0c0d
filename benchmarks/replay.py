"""`fiery replay` as a command: its start, its pace and its peak memory, on several kinds of bag."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import inputs

from parity import cases

# Name, then `inputs.write_bag`'s arguments and the precision.
RUNS = [
    ("First start: 3 frames, engine not cached", {"frames": 3, "rate_hz": 2}, "auto"),
    ("Cached start: 3 frames", {"frames": 3, "rate_hz": 2}, "auto"),
    ("2 Hz, 12 frames", {"frames": 12, "rate_hz": 2}, "auto"),
    ("2 Hz, 120 frames", {"frames": 120, "rate_hz": 2}, "auto"),
    ("2 Hz, 12 frames, fp32", {"frames": 12, "rate_hz": 2}, "fp32"),
    ("20 Hz, 60 frames", {"frames": 60, "rate_hz": 20}, "auto"),
    ("20 Hz, 60 frames, fp32", {"frames": 60, "rate_hz": 20}, "fp32"),
    ("12 Hz, 36 frames, raw", {"frames": 36, "rate_hz": 12, "raw": True}, "auto"),
    ("2 Hz, 12 frames, 640x480", {"frames": 12, "rate_hz": 2, "size": (640, 480)}, "auto"),
    ("2 Hz, 12 frames, 3840x2160", {"frames": 12, "rate_hz": 2, "size": (3840, 2160)}, "auto"),
]
# A child's peak starts at its parent's, so a small process in between does the measuring.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
)


def main() -> None:
    print("| Bag | Predictions | Seconds in all | Peak memory, GB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"], folder = name, Path(name)
        cases.save("baseline", folder / "case.ckpt")
        for index, (title, shape, precision) in enumerate(RUNS):
            bag, out = inputs.write_bag(folder / f"in_{index}", **shape), folder / f"out_{index}"
            fiery = Path(sys.executable).with_name("fiery")
            flags = f"--checkpoint={folder}/case.ckpt", f"--precision={precision}", "--device=cpu"
            if index:
                subprocess.check_output([fiery, "build", *flags])
            started_s = time.perf_counter()
            printed = subprocess.check_output(
                [sys.executable, "-c", MEASURE, fiery, "replay", bag, "--out", out, *flags]
            )
            elapsed_s, peak_gb = time.perf_counter() - started_s, int(printed.split()[-1]) / 1e9
            count = json.loads((out / "summary.json").read_text())["predictions"]
            print(f"| {title} | {count} | {elapsed_s:.1f} | {peak_gb:.2f} |", flush=True)


if __name__ == "__main__":
    main()
