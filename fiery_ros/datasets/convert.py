"""Writes one scene of the tables as a bag."""

from collections.abc import Iterator, Sequence
from heapq import merge
from pathlib import Path

from fiery_ros.bags.recorder import record
from fiery_ros.datasets.tables import Keyframe, Tables
from fiery_ros.errors import FieryError
from fiery_ros.inputs.drivers import Jpeg, Reading
from fiery_ros.storage import check_destination


def convert(data: Path, scene: str, out: Path, sweeps: bool) -> int:
    """`scene` is a name, or the number of a nuScenes scene. Returns the number of keyframes."""
    check_destination(out)
    tables = Tables(data)
    name = f"scene-{scene:0>4}" if scene.isdecimal() else scene
    known = tables.scene_names
    keyframes = name in known and tables.scenes([name], keep_hidden=True, sweeps=sweeps)[name]
    if not keyframes:
        raise FieryError(
            f"{tables.folder} has no keyframes of {name}: give one of its {len(known)} scenes, "
            f"such as {', '.join(known[:3])}."
        )
    record(out, [picture.camera for picture in keyframes[0].pictures], _readings(keyframes))
    return len(keyframes)


def _readings(keyframes: Sequence[Keyframe]) -> Iterator[Reading]:
    def measured() -> Iterator[Reading]:
        pictures = (picture for k in keyframes for picture in (*k.pictures, *k.sweeps))
        for camera, stamp_ns, pose, path in sorted(pictures, key=lambda p: p.stamp_ns):
            yield stamp_ns, pose
            yield stamp_ns, Jpeg(camera, path.read_bytes())

    labelled: list[Reading] = [(keyframe.stamp_ns, keyframe.boxes) for keyframe in keyframes]
    return merge(measured(), labelled, key=lambda reading: reading[0])
