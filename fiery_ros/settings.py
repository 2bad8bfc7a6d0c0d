"""The one definition of every setting: node parameters, `--config` keys and command-line flags."""

import difflib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

from fiery_ros import limits
from fiery_ros.errors import FieryError
from fiery_ros.mounts import parse_footprint, parse_mount

NODE_NAME = "fiery"
DEMO_CHECKPOINT = "demo"

# Parameters that every ROS 2 node has.
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


@dataclass(frozen=True)
class Rule:
    """What a setting means and which values it takes. Its type is its default's."""

    description: str
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None


def _setting(default: Any, description: str, **rule: Any) -> Any:
    return field(default=default, metadata={"rule": Rule(description, **rule)})


@dataclass(frozen=True)
class Settings:
    checkpoint: str = _setting("nuscenes", "A checkpoint's name, or the path of a file.")
    backend: str = _setting(
        "auto",
        "What runs the network. auto is the fastest that is installed and accurate.",
        choices=("auto", "tensorrt", "torch", "openvino"),
    )
    precision: str = _setting(
        "auto",
        "auto is fp16 on a GPU, bf16 on a CPU that has it, and otherwise fp32.",
        choices=("auto", "fp32", "fp16", "bf16", "int8"),
    )
    device: str = _setting(
        "auto", "A PyTorch device, such as cpu or cuda:1. auto is cuda where there is one."
    )
    cameras: tuple[str, ...] = _setting(
        (), "Image or video topics, one per camera. If empty, cameras are found."
    )
    camera_infos: tuple[str, ...] = _setting(
        (), "CameraInfo topics, in the order of cameras. If empty, camera_info beside each image."
    )
    odometry_topic: str = _setting(
        "", "The ego's Odometry or pose topic. If empty, tf is used, or else one that is found."
    )
    odom_frame: str = _setting("", "The fixed frame of all outputs. If empty, it is found.")
    base_frame: str = _setting("", "The ego's frame: x forward, z up. If empty, it is found.")
    base_height_m: float = _setting(
        -1.0,
        "How far base_frame lies above the ground. If negative, it is found.",
        limits=(-1.0, 10.0),
    )
    ego_footprint: str = _setting(
        "",
        "The ego's outline, as Nav2's footprint: '[[x, y], ...]'. If empty, the mounts give one.",
    )
    max_skew_s: float = _setting(
        0.5, "The most that the stamps of one frame's images may differ.", limits=(0.001, 0.5)
    )
    pose_timeout_s: float = _setting(
        1.0, "How long a frame waits for its poses and calibration.", limits=(0.0, 5.0)
    )
    mounts: tuple[str, ...] = _setting(
        (), "Cameras' poses on the base frame, in place of tf's: 'frame x y z roll pitch yaw'."
    )
    samples: int = _setting(
        1, "How many futures to draw. 1 is the mean future.", limits=(1, limits.SAMPLES)
    )
    resample: bool = _setting(
        True, "Whether to give each camera the focal length, tilt and height of the training rig."
    )

    def __post_init__(self) -> None:
        for name, rule in RULES.items():
            object.__setattr__(self, name, _checked(name, getattr(self, name), rule))
        if len(self.cameras) > limits.CAMERAS:
            raise FieryError(too_many_cameras(len(self.cameras)))
        may_be_openvino = self.backend in ("auto", "openvino") and self.device in ("auto", "cpu")
        if self.precision == "int8" and not may_be_openvino:
            raise FieryError("int8 runs only with openvino on the CPU: use precision auto.")
        for mount in self.mounts:
            try:
                parse_mount(mount)
            except ValueError:
                raise FieryError(
                    f"mounts has {mount!r}: give a camera's frame or topic, x y z in metres, and "
                    "roll pitch yaw in radians or a quaternion x y z w."
                ) from None
        try:
            parse_footprint(self.ego_footprint)
        except ValueError:
            raise FieryError(
                f"ego_footprint is {self.ego_footprint!r}: give three or more corners in metres, "
                "such as '[[3.7, 0.9], [3.7, -0.9], [-1, -0.9], [-1, 0.9]]'."
            ) from None
        if self.camera_infos and len(self.camera_infos) != len(self.cameras):
            raise FieryError(
                f"camera_infos has {len(self.camera_infos)} topics and cameras has "
                f"{len(self.cameras)}: give one for each camera, or none."
            )

    def resolve_topics(self, resolve: Callable[[str], str]) -> "Settings":
        """A copy in which `resolve` has made each topic name absolute."""
        return replace(
            self,
            cameras=tuple(map(resolve, self.cameras)),
            camera_infos=tuple(map(resolve, self.camera_infos)),
            odometry_topic=self.odometry_topic and resolve(self.odometry_topic),
        )

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> "Settings":
        """Settings from a node's parameters. An unknown name is an error."""
        ours = {k: v for k, v in parameters.items() if k.split(".")[0] not in _ROS_PARAMETERS}
        for name in ours:
            if name not in RULES:
                similar = difflib.get_close_matches(name, RULES, n=1)
                cure = f"did you mean {similar[0]}?" if similar else f"use {', '.join(RULES)}."
                raise FieryError(f"There is no setting {name!r}: {cure}")
        return cls(**ours)


RULES: dict[str, Rule] = {setting.name: setting.metadata["rule"] for setting in fields(Settings)}


def too_many_cameras(count: int) -> str:
    return (
        f"There are {count} cameras, and the limit is {limits.CAMERAS}: "
        "name fewer in the setting cameras."
    )


def _checked(name: str, value: Any, rule: Rule) -> Any:
    def refusal(requirement: str) -> FieryError:
        return FieryError(f"{name} is {value!r}: it must be {requirement}.")

    default = getattr(Settings, name)
    if value is None:  # A key with nothing after it, or an empty list that went through ROS 2.
        if default:
            raise FieryError(f"{name} has no value: give it one, or leave it out.")
        return default
    if rule.limits:
        low, high = rule.limits
        with suppress(ArithmeticError, TypeError, ValueError):
            number = float(value)  # From text too, which is what PyYAML makes of 1e-2.
            if not isinstance(value, bool) and low <= type(default)(number) == number <= high:
                return type(default)(number)
        raise refusal(f"a {'whole ' * isinstance(default, int)}number from {low:g} to {high:g}")
    if isinstance(default, bool):
        if isinstance(value, str) and value.lower() in ("true", "false"):
            return value.lower() == "true"
        if not isinstance(value, bool):
            raise refusal("true or false")
        return value
    if isinstance(default, tuple):
        if not isinstance(value, list | tuple) or not all(v and isinstance(v, str) for v in value):
            raise refusal("a list of texts" if name == "mounts" else "a list of topic names")
        if name == "cameras" and len(set(value)) < len(value):
            raise refusal("a list with each topic once")
        return tuple(value)
    if rule.choices and value not in rule.choices:
        raise refusal(f"one of {', '.join(rule.choices)}")
    if not isinstance(value, str | os.PathLike):
        raise refusal("text")
    return os.fspath(value)
