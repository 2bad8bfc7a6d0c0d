import os
from functools import cache

import pytest

pytest.register_assert_rewrite("support")

import torch  # noqa: E402

from fiery_ros import Settings  # noqa: E402
from fiery_ros.engines import load_engine  # noqa: E402
from fiery_ros.sim.drive import Drive  # noqa: E402
from parity import cases  # noqa: E402
from support import checkpoints, gpu, ros  # noqa: E402


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(ros.describe())
    terminalreporter.write_line(gpu.describe())


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def case_path(tmp_path_factory):
    """A parity case's checkpoint file, by name."""
    folder = tmp_path_factory.mktemp("cases")

    @cache
    def path(name):
        cases.save(name, folder / f"{name}.ckpt")
        return str(folder / f"{name}.ckpt")

    return path


@pytest.fixture(scope="session")
def tiny_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "tiny.ckpt"
    torch.save(checkpoints.tiny(), path)
    return str(path)


@pytest.fixture(scope="session")
def tiny_engine(tiny_path):
    return load_engine(Settings(checkpoint=tiny_path, backend="openvino", precision="fp32"))


@pytest.fixture(scope="session")
def nuscenes_root(tmp_path_factory):
    """One scene of `mini_train` and one of `mini_val`."""
    from support import tables  # It imports rosbags, which the GPU's tests do without.

    root = tmp_path_factory.mktemp("nuscenes")
    drives = {"scene-0061": Drive(1, 4, tables.RIG), "scene-0103": Drive(2, 4, tables.RIG)}
    tables.write(root, "v1.0-mini", {name: tables.of_drive(d) for name, d in drives.items()})
    return root
