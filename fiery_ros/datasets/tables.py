"""Reads the JSON tables that nuScenes and Lyft's perception dataset share."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from fiery_ros.boxes import Boxes
from fiery_ros.camera import Calibration, Camera
from fiery_ros.errors import FieryError, FrameError, first_line
from fiery_ros.geometry import Pose, make_pose

Row = dict[str, Any]

LYFT_TABLES = "train_data"
_FOLDERS = "v1.0-trainval", "v1.0-mini", LYFT_TABLES
_UNLABELLED = "v1.0-test", "test_data"
_TABLES = (
    *("scene", "sample", "sample_data", "sample_annotation", "ego_pose"),
    *("sensor", "calibrated_sensor", "instance", "category"),
)
# As FIERY's authors chose. Of nuScenes they take all that is named a vehicle.
LYFT_VEHICLES = "bus", "car", "construction_vehicle", "trailer", "truck"
_UNUSED_CAMERAS = ("CAM_FRONT_ZOOMED",)
_HIDDEN = "1"  # nuScenes' token for less than 40% visible


class Picture(NamedTuple):
    camera: Camera
    stamp_ns: int
    odom_from_base: Pose
    path: Path


@dataclass
class Keyframe:
    stamp_ns: int
    boxes: Boxes
    pictures: list[Picture] = field(default_factory=list)
    sweeps: list[Picture] = field(default_factory=list)


class Tables:
    def __init__(self, path: Path) -> None:
        """`path` is the dataset's folder, or the folder of its tables."""
        self.folder = _tables_folder(path)
        if missing := [name for name in _TABLES if not (self.folder / f"{name}.json").is_file()]:
            raise FieryError(
                f"{self.folder} lacks the table {missing[0]}.json: unpack the dataset's metadata."
            )
        with self._reading():
            self._scenes = {row["name"]: row["token"] for row in self._rows("scene")}
        self.scene_names = [*self._scenes]

    def scenes(
        self, names: Collection[str], *, keep_hidden: bool = False, sweeps: bool = False
    ) -> dict[str, list[Keyframe]]:
        """Their keyframes in order. Raises `FieryError` if one lacks a camera or a file."""
        scenes: dict[str, list[Keyframe]] = {name: [] for name in names}
        of_token = {self._scenes[name]: keyframes for name, keyframes in scenes.items()}
        with self._reading():
            samples = self._rows("sample", lambda row: row["scene_token"] in of_token)
            boxes = self._boxes({row["token"] for row in samples}, keep_hidden)
            keyframes = {}
            for row in sorted(samples, key=_stamp_ns):
                keyframes[row["token"]] = Keyframe(_stamp_ns(row), boxes[row["token"]])
                of_token[row["scene_token"]].append(keyframes[row["token"]])
            self._add_pictures(keyframes, sweeps)
        _check_pictures(scenes)
        return scenes

    def _boxes(self, samples: Collection[str], keep_hidden: bool) -> dict[str, Boxes]:
        names = {row["token"]: row["name"].lower() for row in self._rows("category")}
        ids = {
            row["token"]: number
            for number, row in enumerate(self._rows("instance"), 1)
            if (name := names[row["category_token"]]).startswith("vehicle") or name in LYFT_VEHICLES
        }

        def is_wanted(row: Row) -> bool:
            is_seen = keep_hidden or str(row.get("visibility_token")) != _HIDDEN
            return row["sample_token"] in samples and row["instance_token"] in ids and is_seen

        rows = defaultdict(list)
        for row in self._rows("sample_annotation", is_wanted):
            rows[row["sample_token"]].append(row)
        return {
            sample: Boxes(
                np.array([ids[row["instance_token"]] for row in rows[sample]], np.int64),
                np.reshape([*map(_pose, rows[sample])], (-1, 4, 4)),
                np.reshape([row["size"] for row in rows[sample]], (-1, 3))[:, [1, 0, 2]],
            )
            for sample in samples
        }

    def _add_pictures(self, keyframes: dict[str, Keyframe], sweeps: bool) -> None:
        channels = {
            row["token"]: row["channel"]
            for row in self._rows("sensor")
            if row["modality"] == "camera" and row["channel"] not in _UNUSED_CAMERAS
        }
        mounts = self._rows("calibrated_sensor", lambda row: row["sensor_token"] in channels)
        mount_of = {row["token"]: row for row in mounts}

        def is_wanted(row: Row) -> bool:
            is_ours = (
                row["sample_token"] in keyframes and row["calibrated_sensor_token"] in mount_of
            )
            return is_ours and (sweeps or row["is_key_frame"])

        rows = self._rows("sample_data", is_wanted)
        needed = {row["ego_pose_token"] for row in rows}
        poses = self._rows("ego_pose", lambda row: row["token"] in needed)
        pose_of = {row["token"]: _pose(row) for row in poses}
        cameras: dict[str, Camera] = {}
        for row in rows:
            if (token := row["calibrated_sensor_token"]) not in cameras:
                mount = mount_of[token]
                (fx, _, cx), (_, fy, cy), _ = mount["camera_intrinsic"]
                calibration = Calibration(row["width"], row["height"], fx, fy, cx, cy)
                cameras[token] = Camera(channels[mount["sensor_token"]], calibration, _pose(mount))
            keyframe, path = keyframes[row["sample_token"]], self.folder.parent / row["filename"]
            picture = Picture(cameras[token], _stamp_ns(row), pose_of[row["ego_pose_token"]], path)
            (keyframe.pictures if row["is_key_frame"] else keyframe.sweeps).append(picture)

    def _rows(self, table: str, keep: Callable[[Row], bool] = lambda _: True) -> list[Row]:
        """Rows are dropped as they are parsed: all of nuScenes' would take some 8 GB."""
        path = self.folder / f"{table}.json"
        try:
            rows = json.loads(path.read_bytes(), object_hook=lambda row: row if keep(row) else None)
        except ValueError as error:
            raise FieryError(
                f"{path} is damaged ({first_line(error)}): unpack it again."
            ) from error
        return [row for row in rows if row]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (FrameError, KeyError, TypeError, ValueError) as error:
            cause = f"no {error}" if isinstance(error, KeyError) else first_line(error)
            raise FieryError(
                f"The tables in {self.folder} do not follow nuScenes' schema, or each other "
                f"({cause}): unpack them again."
            ) from error


def _tables_folder(path: Path) -> Path:
    def holds_tables(folder: Path) -> bool:
        return folder.name in _FOLDERS or (folder / "scene.json").exists()

    if path.is_dir() and holds_tables(path):
        return path.absolute()
    found = [f for f in sorted(path.glob("*")) if f.name not in _UNLABELLED and holds_tables(f)]
    if len(found) > 1:
        raise FieryError(f"{path} has several versions: give {' or '.join(map(str, found))}.")
    if not found:
        cause = "has no folder of tables, such as v1.0-mini" if path.exists() else "is not there"
        raise FieryError(f"The dataset {path} {cause}: give the folder that holds one.")
    return found[0]


def _check_pictures(scenes: dict[str, list[Keyframe]]) -> None:
    every = [(name, keyframe) for name, keyframes in scenes.items() for keyframe in keyframes]
    cameras = {picture.camera.name for _, keyframe in every for picture in keyframe.pictures}
    for name, keyframe in every:
        keyframe.pictures.sort(key=lambda picture: picture.camera.name)
        if not cameras or len(keyframe.pictures) != len(cameras):
            lacking = cameras - {picture.camera.name for picture in keyframe.pictures}
            raise FieryError(
                f"A keyframe of {name} has not one image of {min(lacking, default='each camera')}: "
                "complete sample_data.json."
            )
    paths = [picture.path for _, k in every for picture in (*k.pictures, *k.sweeps)]
    if missing := [path for path in paths if not path.is_file()]:
        raise FieryError(
            f"{len(missing)} of {len(paths)} images are missing, the first being {missing[0]}: "
            "unpack all of the dataset's camera archives."
        )


def _stamp_ns(row: Row) -> int:
    return 1000 * round(float(row["timestamp"]))  # Lyft's microseconds have fractions.


def _pose(row: Row) -> Pose:
    w, x, y, z = row["rotation"]
    return make_pose(Rotation.from_quat([x, y, z, w]), row["translation"])
