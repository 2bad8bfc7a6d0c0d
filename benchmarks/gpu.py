"""The timings of each installed GPU backend, the GPU's tests and a check of the kernel, as a table.

It runs from a checkout with nothing installed of the project, and needs neither ROS nor rosbags.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import torch

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT), str(ROOT / "test")]
PARTS = "speed", "tests", "sanitizer"
_FOUND = 86  # An exit status that pytest does not use


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""
    is_met: bool = True


def at_most(measure: str, value: float, limit: float, unit: str = "") -> Row:
    return Row(measure, f"{value:.3g}{unit}", f"at most {limit:g}{unit}", value <= limit)


def run(*command: object) -> int:
    """What it prints goes to stderr, which leaves stdout to the table."""
    paths = [str(ROOT), str(ROOT / "test"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.call([*map(str, command)], cwd=ROOT, env=environment, stdout=sys.stderr)


def speed(folder: Path, authors: Path | None) -> Iterator[Row]:
    from support.gpu import BACKENDS

    def timed(*job: object) -> dict[str, Any]:
        """Each in a new process, which shares no memory and no cache but the engines'."""
        scratch = Path(tempfile.mkdtemp(dir=folder))
        caches = f"TORCHINDUCTOR_CACHE_DIR={scratch}", f"TRITON_CACHE_DIR={scratch}"
        script, out = ROOT / "benchmarks/gpu_timings.py", scratch / "figures.json"
        failed = run("env", *caches, sys.executable, script, folder / "gpu.lock", out, *job)
        return {} if failed else json.loads(out.read_text())

    checkpoint = folder / "baseline.ckpt"
    run(sys.executable, "test/parity/cases.py", "baseline", checkpoint)
    factors = {"eager": 10, "compiled": 2} if authors else {}
    # They compile side by side, which takes minutes, and each is then timed alone.
    with ThreadPoolExecutor() as pool:
        splat = pool.submit(timed, "splat")
        peers = {mode: pool.submit(timed, "authors", mode, authors) for mode in factors}
        builds = {backend: pool.submit(timed, "load", backend, checkpoint) for backend in BACKENDS}

    if figures := splat.result():
        yield at_most("Splat, with its geometry", figures["splat_us"], 50, " µs")
        yield Row("Its bytes, at the measured bandwidth", f"{figures['floor_us']:.3g} µs")
    else:
        yield Row("Splat", "failed", is_met=False)
    peers_ms = {mode: peer.result().get("network_ms") for mode, peer in peers.items()}
    for mode, ms in peers_ms.items():
        yield Row(f"wayveai/fiery, {mode}", f"{ms:.3g} ms" if ms else "failed", is_met=bool(ms))
    if not authors:
        yield Row("wayveai/fiery", "not run: give --authors")

    for backend, build in builds.items():
        free_bytes = torch.cuda.mem_get_info()[0]
        if not (ours := build.result() and timed("stream", backend, checkpoint)):
            yield Row(backend, "failed", is_met=False)
            continue
        starts = f"{build.result()['start_s']:.0f} s, then {ours['start_s']:.0f} s"
        yield Row(f"{backend}: first start, then from the cache", starts)
        yield at_most(f"{backend}: network", ours["network_ms"], 4, " ms")
        for mode in filter(peers_ms.get, factors):
            ratio, least = peers_ms[mode] / ours["network_ms"], factors[mode]
            measure = f"{backend}: against theirs, {mode}"
            yield Row(measure, f"{ratio:.1f}x", f"at least {least}x", ratio >= least)
        for kind, (median_ms, slow_ms) in ours["latency_ms"].items():
            measure = f"{backend}: last {kind} to Prediction"
            yield at_most(f"{measure}, median", median_ms, 6, " ms")
            yield at_most(f"{measure}, 99th percentile", slow_ms, 10, " ms")
        used_gb = (free_bytes - ours["free_bytes"]) / 1e9
        yield at_most(f"{backend}: device memory", used_gb, 1.5, " GB")


def tests(folder: Path, selection: str) -> Iterator[Row]:
    report = folder / "tests.xml"
    options = ["-k", selection, "--junitxml", report, "-o", "junit_family=legacy"]
    if find_spec("xdist"):  # Nearly all of their time is the compiler's.
        options += ["--numprocesses", "auto", "--maxprocesses", 12]
    status = run(sys.executable, "-m", "pytest", "-q", "test/gpu", *options)
    cases = [*ElementTree.parse(report).iter("testcase")] if report.exists() else []
    failed, skipped = (
        sum(any(child.tag in tags for child in case) for case in cases)
        for tags in [("failure", "error"), ("skipped",)]
    )
    counts = f"{len(cases) - failed - skipped} passed, {failed} failed, {skipped} skipped"
    yield Row("Tests", counts, "none failed", status == 0)
    for case in cases:
        found = {each.get("name"): each.get("value") for each in case.iter("property")}
        if found:
            measure = f"Parity in fp16: {case.attrib['name'].partition('[')[2][:-1]}"
            yield at_most(measure, float(found["error"]), float(found["limit"]))


def sanitizer() -> Iterator[Row]:
    if not shutil.which("compute-sanitizer"):
        yield Row("Kernel, memory and races", "not run: compute-sanitizer is not on the PATH")
        return
    test = (
        "test/gpu/test_splat_kernel.py::test_splat_values_and_gradients_equal_the_plain_operators"
    )
    for tool in ("memcheck", "racecheck"):
        # In PyTorch's pool, a write past one tensor would land in another, unseen.
        command = "env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "compute-sanitizer", "--tool", tool
        status = run(
            *command, "--error-exitcode", _FOUND, sys.executable, "-m", "pytest", "-q", test
        )
        result = {0: "clean", _FOUND: "errors"}.get(status, "its test failed")
        yield Row(f"Kernel, {tool}", result, "clean", not status)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--authors", type=Path, help="A checkout of wayveai/fiery, to time too.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("-k", default="", help="Which tests to run, as for pytest.")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "PyTorch finds no GPU, so there is nothing to measure.\n")

    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}. The targets are an H100's.")
    print("\n| Measure | Result | Target | Met |\n|---|---|---|---|", flush=True)
    all_are_met = True
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"], folder = name, Path(name)
        parts = {
            "speed": speed(folder, arguments.authors and arguments.authors.resolve()),
            "tests": tests(folder, arguments.k),
            "sanitizer": sanitizer(),
        }
        for part in arguments.only:
            for *cells, is_met in parts[part]:
                verdict = "no" if not is_met else "yes" if cells[2] else ""
                print(f"| {' | '.join(cells)} | {verdict} |", flush=True)
                all_are_met &= is_met
    return int(not all_are_met)


if __name__ == "__main__":
    sys.exit(main())
