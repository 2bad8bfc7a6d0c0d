"""Builds the package with colcon, and runs processes from that workspace on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import outputs, ros

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def _prepend(environment, **paths):
    for name, path in paths.items():
        environment[name] = os.pathsep.join(filter(None, [str(path), environment.get(name)]))


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """The environment that sourcing the built workspace gives."""
    if not ros.HAS_ROS:
        pytest.skip("rclpy or colcon is not installed")
    folder, environment = tmp_path_factory.mktemp("workspace"), dict(os.environ)
    (folder / "src").mkdir()
    (folder / "src/fiery_ros").symlink_to(ROOT)
    (folder / "python").mkdir()
    for name in ros.STAND_INS:
        if name == "tf2_msgs":
            shutil.copytree(HERE / "stand_ins" / name, folder / "src" / name)
        else:
            shutil.copy(HERE / "stand_ins" / f"{name}.py", folder / "python")
    _prepend(environment, PATH=Path(sys.executable).parent, PYTHONPATH=folder / "python")
    _prepend(environment, PYTHONPATH=HERE.parent)
    environment.setdefault("AMENT_PREFIX_PATH", sys.prefix)  # Where the wheels put ROS 2.

    subprocess.run(["colcon", "build"], cwd=folder, env=environment, check=True)
    dump = "source install/setup.bash >&2 && env -0"
    text = subprocess.check_output(["bash", "-c", dump], cwd=folder, env=environment, text=True)
    environment = dict(entry.split("=", 1) for entry in text.split("\0") if entry)
    if environment.get("ROS_DISTRO") == "humble":  # Older than the discovery range.
        environment["ROS_LOCALHOST_ONLY"] = "1"
    return environment | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_DOMAIN_ID": str(1 + os.getpid() % 100),
        "ROS_LOG_DIR": str(folder / "ros_log"),
        "ROS_PYTHON_CHECK_FIELDS": "1",
        "FIERY_NODE": str(folder / "install/fiery_ros/lib/fiery_ros/fiery_node"),
    }


class Process:
    def __init__(self, command, environment, log_path):
        self._log_path = log_path
        with log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [*map(str, command)],
                cwd=log_path.parent,  # In the checkout, the source would hide fiery_ros.msg.
                env=environment,
                stdout=log,
                stderr=log,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_for(self, text, timeout_s=120):
        deadline_s = time.monotonic() + timeout_s
        while text not in self.log:
            assert self._process.poll() is None or text in self.log, self.log
            assert time.monotonic() < deadline_s, self.log
            time.sleep(0.1)

    def wait(self):
        return self._process.wait(120)

    def stop(self, number=signal.SIGINT):
        """Signals the whole group, as a terminal does."""
        if self._process.poll() is None:
            os.killpg(self._process.pid, number)
        return self.wait()


@pytest.fixture
def start(workspace, tmp_path):
    processes = []

    def launch(*command):
        processes.append(Process(command, workspace, tmp_path / f"{len(processes)}.log"))
        return processes[-1]

    yield launch
    for process in processes:
        process.stop(signal.SIGKILL)
        print(process.log)


@pytest.fixture
def exchange(start, tmp_path):
    """Runs peer.py with these arguments, and returns what it recorded."""

    def run(*arguments):
        peer = start(sys.executable, HERE / "peer.py", tmp_path / "recorded", *arguments)
        assert peer.wait() == 0, peer.log
        return outputs.read(tmp_path / "recorded")

    return run
