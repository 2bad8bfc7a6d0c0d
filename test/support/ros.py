"""A colcon workspace of this package, with stand-ins for what ROS 2 lacks here."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_STAND_INS_FOLDER = _ROOT / "test/ros/stand_ins"
HAS_ROS = bool(find_spec("rclpy") and find_spec("colcon_core"))
_PACKAGES = "cv_bridge", "foxglove_msgs", "message_filters", "tf2_msgs", "tf2_ros"
STAND_INS = [name for name in _PACKAGES if not find_spec(name)]


def describe():
    if not HAS_ROS:
        return "ROS 2: none, so the node was not tested"
    return f"ROS 2: real rclpy and DDS; stand-ins for {', '.join(STAND_INS) or 'nothing'}"


def share_of(package):
    """The folder of a sourced ROS 2 package, or None."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    return next(filter(Path.is_dir, (Path(p, "share", package) for p in prefixes)), None)


def build_workspace(folder):
    """Returns the environment that sourcing it gives, with DDS on loopback."""
    environment = dict(os.environ)
    (folder / "src").mkdir()
    (folder / "src/fiery_ros").symlink_to(_ROOT)
    (folder / "python").mkdir()
    for name in STAND_INS:
        if name.endswith("_msgs"):
            shutil.copytree(_STAND_INS_FOLDER / name, folder / "src" / name)
        else:
            shutil.copy(_STAND_INS_FOLDER / f"{name}.py", folder / "python")
    _prepend(environment, PATH=Path(sys.executable).parent, PYTHONPATH=folder / "python")
    _prepend(environment, PYTHONPATH=_ROOT / "test")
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


def _prepend(environment, **paths):
    for name, path in paths.items():
        environment[name] = os.pathsep.join(filter(None, [str(path), environment.get(name)]))
