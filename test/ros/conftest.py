"""Builds the package with colcon, and runs processes from that workspace on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import outputs, ros

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    if not ros.HAS_ROS:
        pytest.skip("rclpy or colcon is not installed")
    return ros.build_workspace(tmp_path_factory.mktemp("workspace"))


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
