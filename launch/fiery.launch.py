"""The fiery node, with RViz, and a recording or a simulated drive, if asked for."""

import atexit
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ament_index_python.packages import get_package_share_path, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from fiery_ros.errors import FieryError, first_line
from fiery_ros.node import DEMO_CAMERAS, DEMO_NAMESPACE
from fiery_ros.node.rviz_layout import fitted_layout
from fiery_ros.node.shared_memory import large_segment_variables
from fiery_ros.parameter_file import read_parameters
from fiery_ros.settings import DEMO_CHECKPOINT, NODE_NAME, RULES, Settings

CONFIG = get_package_share_path("fiery_ros") / "config"
TF_TOPICS, GROUND_TRUTH = ("/tf", "/tf_static"), "/ground_truth/vehicles"
RECORDED = "/recorded"
LAST_MESSAGES_MS = 500  # How long a player that has finished waits for them to arrive
OVERRIDES = "checkpoint", "precision", "samples"
# They replace the parameter file's, so that the demo weights never see a real camera.
DEMO_PARAMETERS = {
    "checkpoint": DEMO_CHECKPOINT,
    "cameras": DEMO_CAMERAS,
    "mounts": [],
    "camera_infos": [],
    "odometry_topic": f"{DEMO_NAMESPACE}/odom",
    "odom_frame": "",
    "base_frame": "",
    "max_skew_s": Settings.max_skew_s,
    "use_sim_time": False,
}


def generate_launch_description() -> LaunchDescription:
    arguments = [
        *((n, "", f"{RULES[n].description} Overrides the parameter file.") for n in OVERRIDES),
        ("config", str(CONFIG / "fiery.yaml"), "The parameter file."),
        ("bag", "", "A recording to play, on simulated time, once the node is ready."),
        ("rviz", "false", "Whether to open RViz."),
        ("demo", "false", "Whether to predict on a simulated drive, with the demo weights."),
    ]
    declared = [DeclareLaunchArgument(n, default_value=v, description=d) for n, v, d in arguments]
    return LaunchDescription([*declared, OpaqueFunction(function=_actions)])


def _actions(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    # Read here, as `fiery replay` does: launch_ros only warns of a missing file, and lets some
    # files win over the arguments.
    parameters = read_parameters(Path(given["config"]).expanduser())
    is_demo = IfCondition(LaunchConfiguration("demo")).evaluate(context)
    if is_demo and given["bag"]:
        raise FieryError("demo:=true brings its own drive: leave out bag:= or demo:=.")
    with_rviz = IfCondition(LaunchConfiguration("rviz")).evaluate(context)
    # Now: a launch that fails while it starts its processes leaves the earlier ones running.
    if with_rviz and "rviz2" not in get_packages_with_prefixes():
        raise FieryError("rviz:=true needs the package rviz2: install it, or leave out rviz:=.")
    if is_demo:
        parameters |= DEMO_PARAMETERS
        if parameters.get("precision") == "int8":  # That calibration is for other weights.
            del parameters["precision"]
    parameters |= {name: given[name] for name in OVERRIDES if given[name]}
    if given["bag"]:
        parameters["use_sim_time"] = True
    simulated = {"use_sim_time": parameters.get("use_sim_time", False)}
    settings = Settings.from_parameters(parameters)
    values = asdict(settings) | simulated
    # Quoted, so that text stays text. ROS 2 cannot pass an empty list, the default anyway.
    rules = [f"{k}:={json.dumps(v, ensure_ascii=False)}" for k, v in values.items() if v != ()]

    bag = Path(given["bag"]).expanduser().absolute() if given["bag"] else None
    recorded = _topics_in(bag) if bag else []

    folder = Path(mkdtemp(prefix="fiery_launch_"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    profile = CONFIG / "fastdds_large_images.xml"
    for_images = large_segment_variables(profile, folder, os.environ)
    remappings = _into(DEMO_NAMESPACE, TF_TOPICS) if is_demo else []
    actions = [
        _ours(
            "fiery_node",
            name=NODE_NAME,
            ros_arguments=[argument for rule in rules for argument in ("--param", rule)],
            remappings=remappings,
            additional_env=for_images if with_rviz else {},
        )
    ]
    if is_demo:
        actions.append(_ours("fiery_demo", remappings=remappings, additional_env=for_images))
    if bag:
        actions.append(_paused_player(bag, recorded, for_images))
        actions.append(_ours("fiery_bag_start", parameters=[{"wait_for_viewer": with_rviz}]))
    if with_rviz:
        layout = fitted_layout(CONFIG / "fiery.rviz", folder, settings)
        namespace = DEMO_NAMESPACE if is_demo else _tf_namespace(recorded)
        rviz = Node(
            package="rviz2",
            executable="rviz2",
            prefix="nice",  # Without a GPU it renders on the cores that the forecast needs.
            arguments=["--display-config", str(layout)],
            parameters=[simulated],
            remappings=_into(namespace, [*TF_TOPICS, GROUND_TRUTH]),
        )
        actions.append(rviz)
    return actions


def _ours(executable: str, **options: Any) -> Action:
    return Node(
        package="fiery_ros", executable=executable, output="screen", on_exit=_fail_with, **options
    )


def _into(namespace: str, topics: Sequence[str]) -> list[tuple[str, str]]:
    return [(topic, namespace + topic) for topic in topics if namespace]


def _tf_namespace(recorded: Sequence[str]) -> str:
    """That of a recording's only tf, such as the demo's."""
    found = [topic.removesuffix("/tf") for topic in recorded if topic.endswith("/tf")]
    return found[0] if len(found) == 1 else ""


def _topics_in(bag: Path) -> list[str]:
    if not bag.exists():
        raise FieryError(f"{bag} does not exist: give bag:= a rosbag2 folder or file.")
    from rosbag2_py import Info  # Only a launch with a bag needs it.

    try:
        topics = Info().read_metadata(str(bag), "").topics_with_message_count
    except RuntimeError as error:
        raise FieryError(
            f"rosbag2 cannot open {bag} ({first_line(error)}): try fiery replay on it."
        ) from error
    return [topic.topic_metadata.name for topic in topics if topic.message_count]


def _paused_player(bag: Path, recorded: Sequence[str], environment: dict[str, str]) -> Action:
    """Paused, it shows its topics to the node and loses no message. fiery_bag_start resumes it."""
    options = ["--start-paused", "--disable-keyboard-controls"]
    # Without our profile that takes 3 s, and its clock would run on as if all cameras had died.
    if environment:
        options += ["--wait-for-all-acked", str(LAST_MESSAGES_MS)]
    if "/clock" not in recorded:  # With two clocks, time would jump back and forth.
        options.append("--clock")
    # An earlier run's outputs must not pass for this one's.
    if earlier := [topic for topic in recorded if topic.startswith(f"/{NODE_NAME}/")]:
        options += ["--remap", *map(":=".join, _into(RECORDED, [*earlier, "/diagnostics"]))]
    return ExecuteProcess(
        cmd=["ros2", "bag", "play", str(bag), *options],
        additional_env=environment,
        output="screen",
        on_exit=_fail_with,
    )


def _fail_with(event: ProcessExited, context: LaunchContext) -> None:
    if event.returncode and not context.is_shutdown:
        raise FieryError(f"{event.process_name} failed: its last lines above say why.")
