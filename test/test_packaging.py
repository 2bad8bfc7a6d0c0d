import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import drive, outputs, recorded

ROOT = Path(__file__).parents[1]


def test_a_wheel_replays_from_outside_the_checkout(tmp_path, tiny_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "test", "build")
    )
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "-t", site, source], check=True
    )
    shutil.rmtree(source)
    bag = recorded.write_bag(tmp_path / "bag", recorded.records(drive.stamps(3)))

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    where = "import fiery_ros.replay.run as module; print(module.__file__)"
    assert run(sys.executable, "-c", where).startswith(str(site))
    run(site / "bin/fiery", "replay", bag, "--out", "out", "--checkpoint", tiny_path)
    assert len(outputs.read(tmp_path / "out")["/fiery/prediction"]) == 1


def test_the_launch_file_needs_nothing_from_pip():
    """`ros2` runs on the system's Python, which has only what package.xml names."""
    lines = (ROOT / "launch/fiery.launch.py").read_text().splitlines()
    ours = [line for line in lines if line.startswith("from fiery_ros")]
    program = [
        "import sys, yaml",
        "before = {*sys.modules}",
        *ours,
        "print(*sys.modules.keys() - before)",
    ]

    loaded = subprocess.check_output([sys.executable, "-c", "\n".join(program)], text=True).split()

    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names == {"fiery_ros"}


def test_inspect_does_without_torch(tmp_path):
    bag = recorded.write_bag(tmp_path / "bag", recorded.records(drive.stamps(3)))
    program = "import sys; from fiery_ros.cli.main import main; main(); print(*sys.modules)"

    printed = subprocess.check_output([sys.executable, "-c", program, "inspect", bag], text=True)

    assert "No problems found." in printed
    assert "torch" not in printed.split()
