"""The fiery node, with RViz, and a recording or a simulated drive, if asked for."""

import json
from dataclasses import asdict
from pathlib import Path

from ament_index_python.packages import get_package_share_path, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessExited, ProcessIO
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from fiery_ros.errors import FieryError
from fiery_ros.node import DEMO_CAMERAS, DEMO_NAMESPACE, READY
from fiery_ros.parameter_file import read_parameters
from fiery_ros.settings import DEMO_CHECKPOINT, NODE_NAME, RULES, Settings

CONFIG = get_package_share_path("fiery_ros") / "config"
# Time for the node to find the player's topics before the first message.
DISCOVERY_S = 3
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
    with_rviz = IfCondition(LaunchConfiguration("rviz"))
    # Now: a launch that fails while it starts its processes leaves the earlier ones running.
    if with_rviz.evaluate(context) and "rviz2" not in get_packages_with_prefixes():
        raise FieryError("rviz:=true needs the package rviz2: install it, or leave out rviz:=.")
    if is_demo:
        parameters |= DEMO_PARAMETERS
        if parameters.get("precision") == "int8":  # That calibration is for other weights.
            del parameters["precision"]
    remappings = [(tf, DEMO_NAMESPACE + tf) for tf in ("/tf", "/tf_static") if is_demo]
    parameters |= {name: given[name] for name in OVERRIDES if given[name]}
    if given["bag"]:
        parameters["use_sim_time"] = True
    simulated = {"use_sim_time": parameters.get("use_sim_time", False)}
    values = asdict(Settings.from_parameters(parameters)) | simulated
    # Quoted, so that text stays text. ROS 2 cannot pass an empty list, the default anyway.
    rules = [f"{k}:={json.dumps(v, ensure_ascii=False)}" for k, v in values.items() if v != ()]

    node = Node(
        package="fiery_ros",
        executable="fiery_node",
        name=NODE_NAME,
        ros_arguments=[argument for rule in rules for argument in ("--param", rule)],
        remappings=remappings,
        output="screen",
        on_exit=_fail_with,
    )
    demo = Node(
        package="fiery_ros",
        executable="fiery_demo",
        remappings=remappings,
        output="screen",
        on_exit=_fail_with,
        condition=IfCondition(LaunchConfiguration("demo")),
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["--display-config", str(CONFIG / "fiery.rviz")],
        parameters=[simulated],
        remappings=remappings,
        condition=with_rviz,
    )
    return [*([_play_when_ready(given["bag"], node)] if given["bag"] else []), node, demo, rviz]


def _play_when_ready(bag: str, node: Node) -> Action:
    path = Path(bag).expanduser().absolute()
    if not path.exists():
        raise FieryError(f"{path} does not exist: give bag:= a rosbag2 folder or file.")
    options = ["--clock", "--delay", str(DISCOVERY_S), "--disable-keyboard-controls"]
    player = ExecuteProcess(
        cmd=["ros2", "bag", "play", str(path), *options], output="screen", on_exit=_fail_with
    )

    def on_output(event: ProcessIO) -> Action | None:
        return player if READY.encode() in event.text else None

    handler = OnProcessIO(target_action=node, on_stdout=on_output, on_stderr=on_output)
    return RegisterEventHandler(handler)


def _fail_with(event: ProcessExited, context: LaunchContext) -> None:
    if event.returncode and not context.is_shutdown:
        raise FieryError(f"{event.process_name} failed: its last lines above say why.")
