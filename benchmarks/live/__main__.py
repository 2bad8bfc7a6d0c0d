"""The node over DDS: what lies between a frame's last image and its outputs, beside the engine."""

import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import inputs

from parity import cases
from support import ros

HERE = Path(__file__).absolute().parent
PROFILE = HERE.parents[1] / "config/fastdds_large_images.xml"
FRAMES = 10
# Each lies between two of the moments that node.py and vehicle.py note.
COLUMNS = {
    "DDS in": ("sent", "taken"),
    "intake": ("taken", "started"),
    "predict": ("started", "predicted"),
    "publish": ("predicted", "published"),
    "all": ("taken", "published"),
}
WITH_ENGINE = "predict", "all"


def row(folder: Path, environment: dict[str, str], vehicles: int = 40, **shape: object) -> str:
    def start(script: str, *arguments: object) -> subprocess.Popen:
        command = map(str, [sys.executable, HERE / script, *arguments])
        return subprocess.Popen([*command], cwd=folder, env=environment, stdout=subprocess.PIPE)

    def printed(process: subprocess.Popen) -> dict:
        return json.loads(process.communicate()[0].splitlines()[-1])

    flags = "--ros-args", "-p", "checkpoint:=case.ckpt", "--log-level", "error"
    with tempfile.TemporaryDirectory() as name:
        bag = inputs.write_bag(Path(name, "bag"), FRAMES, 2, **shape)
        node = start("node.py", vehicles, *flags)
        try:
            outside = printed(start("vehicle.py", bag))
        finally:
            node.send_signal(signal.SIGINT)
    _, *frames = (moments | outside["frames"][stamp] for stamp, moments in printed(node).items())
    times_s = {
        name: median(f[end] - f[begin] - f["engine"] * (name in WITH_ENGINE) for f in frames)
        for name, (begin, end) in COLUMNS.items()
    }
    others_s = median(frame["engine"] for frame in frames), outside["service_s"]
    return " | ".join(f"{1e3 * time_s:.1f}" for time_s in (*times_s.values(), *others_s))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases.save("baseline", folder / "case.ckpt")
        environment = ros.build_workspace(folder)
        del environment["ROS_PYTHON_CHECK_FIELDS"]
        # For the cameras, as the docs advise; the node gets it too, which only adds memory.
        environment["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(PROFILE)
        environment["PYTHONPATH"] += f":{HERE.parent}"
        print(f"{ros.describe()}. Times in ms.\n")
        print("| Input |", " | ".join(COLUMNS), "| engine | score_paths |\n" + "|---" * 8 + "|")
        for changes in inputs.VARIANTS:
            print(f"| {changes or 'usual'} | {row(folder, environment, **changes)} |", flush=True)


main()
