import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import drive, outputs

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
    bag = drive.write_bag(tmp_path / "bag", drive.records(drive.stamps(3)))

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    where = "import fiery_ros.bags.replay as module; print(module.__file__)"
    assert run(sys.executable, "-c", where).startswith(str(site))
    run(site / "bin/fiery", "replay", bag, "--out", "out", "--checkpoint", tiny_path)
    assert len(outputs.read(tmp_path / "out")["/fiery/prediction"]) == 1
