"""Datasets in nuScenes' and Lyft's layout, made of simulated drives or of real boxes."""

import json
from collections import defaultdict

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from fiery_ros import Calibration, Camera, Exposure, Frame
from fiery_ros.boxes import Boxes
from fiery_ros.geometry import planar_pose
from fiery_ros.sim.drive import START_NS
from fiery_ros.sim.rig import Mounted
from support.outputs import NUSCENES

EMPTY_TABLES = "attribute", "visibility"
RIG = (
    Mounted("cam_1", (1.7, 0, 1.5), width=160, height=90, delay_s=0.02),
    Mounted("cam_0", (0, 0, 1.5), 180, width=160, height=90),
)


def of_drive(drive, period_s=0.5):
    """A scene: for each keyframe its stamp, ego pose, frame, boxes, and which of those show."""
    for stamp_ns in range(START_NS, START_NS + int(drive.duration_s * 1e9), int(period_s * 1e9)):
        boxes = drive.boxes(stamp_ns)
        shown = np.isin(boxes.ids, drive.visible_ids(stamp_ns))
        yield stamp_ns, drive.odom_from_base(stamp_ns), drive.frame(stamp_ns), boxes, shown


def of_real(name):
    """Real calibration, poses and boxes, with blank images."""
    for keyframe in json.loads((NUSCENES / f"{name}_keyframes.json").read_text())["keyframes"]:
        exposures, ego = [], np.array(keyframe["ego_to_world"])
        for channel, stored in keyframe["cameras"].items():
            (fx, _, cx), (_, fy, cy), _ = stored["intrinsics"]
            lens = Calibration(stored["width"], stored["height"], fx, fy, cx, cy)
            camera, blank = (
                Camera(channel, lens, stored["camera_to_ego"]),
                np.zeros((8, 8, 3), "u1"),
            )
            stamp_ns = stored["timestamp_us"] * 1000
            exposures.append(Exposure(camera, stamp_ns, stored["ego_to_world"], blank))
        found = keyframe["vehicles"]
        poses = [ego @ planar_pose(*v["center"][:2], v["yaw"], v["center"][2]) for v in found]
        ids, sizes = ([v[key] for v in found] for key in ("track_id", "size_lwh"))
        boxes = Boxes(np.array(ids), np.array(poses), np.array(sizes))
        yield keyframe["timestamp_us"] * 1000, ego, Frame(exposures), boxes, [True] * len(ids)


def write(root, version, scenes):
    """`scenes` maps names to what `of_drive` or `of_real` gives. Returns the tables' folder."""
    tables, is_lyft = defaultdict(dict), version == "train_data"

    def row(table, token, pose=None, **values):
        if pose is not None:
            x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat()
            values |= {"rotation": [w, x, y, z], "translation": pose[:3, 3].tolist()}
        tables[table][token] = {"token": token, **values}
        return token

    def data(sample, channel, stamp_ns, ego, mount, camera=None, is_key_frame=True):
        token, kind = f"{channel}-{stamp_ns}-{sample}", "camera" if camera else "lidar"
        stamp_us = stamp_ns / 1000 + 0.25 if is_lyft else stamp_ns // 1000
        calibrated = row(
            "calibrated_sensor",
            f"{channel}-{sample.rpartition('/')[0]}",
            mount,
            sensor_token=row("sensor", channel, channel=channel, modality=kind),
            camera_intrinsic=camera.matrix.tolist() if camera else [],
        )
        folder = "images" if is_lyft else f"{'samples' if is_key_frame else 'sweeps'}/{channel}"
        file = f"{folder}/{token.replace('/', '-')}.jpg"
        row(
            "sample_data",
            token,
            sample_token=sample,
            ego_pose_token=row("ego_pose", token, ego, timestamp=stamp_us),
            calibrated_sensor_token=calibrated,
            timestamp=stamp_us,
            is_key_frame=is_key_frame,
            width=camera.width if camera else 0,
            height=camera.height if camera else 0,
            filename=file,
        )
        (root / folder).mkdir(parents=True, exist_ok=True)
        return root / file

    def annotate(sample, instance, category, pose, size_lwh, is_shown):
        row("category", category, name=category)
        row(
            "sample_annotation",
            f"{sample}-{instance}",
            pose,
            sample_token=sample,
            instance_token=row("instance", instance, category_token=category),
            visibility_token="" if is_lyft else "4" if is_shown else "1",
            size=[size_lwh[1], size_lwh[0], size_lwh[2]],
        )

    car, walker = ("car", "pedestrian") if is_lyft else ("vehicle.car", "human.pedestrian.adult")
    for name, keyframes in scenes.items():
        row("scene", name, name=name, log_token=row("log", "log"))
        for index, (stamp_ns, ego, frame, boxes, shown) in enumerate(keyframes):
            sample = row("sample", f"{name}/{index}", scene_token=name, timestamp=stamp_ns // 1000)
            data(sample, "LIDAR_TOP", stamp_ns, ego, np.eye(4))
            for e in frame.exposures:
                bgr = (e.image() if callable(e.image) else e.image)[..., ::-1]
                sensor = e.odom_from_base, e.camera.base_from_camera, e.camera.calibration
                for later_ns in [0] if is_lyft else [0, 10**8]:
                    stamp = e.camera.name.upper(), e.stamp_ns + later_ns
                    cv2.imwrite(data(sample, *stamp, *sensor, is_key_frame=not later_ns), bgr)
            for vehicle, pose, size, is_shown in zip(*boxes, shown, strict=True):
                annotate(sample, f"{name}-{vehicle}", car, pose, size, is_shown)
            annotate(sample, f"{name}-walker", walker, ego @ planar_pose(4, 0), (1, 1, 2), True)

    row("map", "map", log_tokens=["log"], filename="map.png")
    cv2.imwrite(root / "map.png", np.zeros((8, 8), "u1"))
    (root / version).mkdir()
    for table in (*tables, *EMPTY_TABLES):
        # In reverse, because the real tables are in no order.
        rows = [*tables[table].values()][:: 1 if table in ("scene", "sample_annotation") else -1]
        (root / version / f"{table}.json").write_text(json.dumps(rows))
    return root / version
