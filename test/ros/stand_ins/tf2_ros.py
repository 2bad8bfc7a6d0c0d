"""Behaves as tf2_ros' `Buffer` does in version 0.45.7, whose `clear` drops static transforms."""

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.time import Time
from scipy.spatial.transform import Rotation, Slerp


class TransformException(Exception):
    pass


class LookupException(TransformException):
    pass


class ConnectivityException(TransformException):
    pass


class ExtrapolationException(TransformException):
    pass


class Buffer:
    def __init__(self, cache_time):
        self._cache_ns, self._frames = cache_time.nanoseconds, set()
        self._samples = {}  # By child frame and stamp. A static one has the stamp None.

    def clear(self):
        self._samples.clear()

    def set_transform_static(self, transform, authority):
        self._samples[transform.child_frame_id.lstrip("/")] = {None: self._sample(transform)}

    def set_transform(self, transform, authority):
        samples = self._samples.setdefault(transform.child_frame_id.lstrip("/"), {})
        samples.pop(None, None)
        samples.setdefault(
            Time.from_msg(transform.header.stamp).nanoseconds, self._sample(transform)
        )
        oldest_ns = max(samples) - self._cache_ns
        for stale_ns in [ns for ns in samples if ns < oldest_ns]:
            del samples[stale_ns]

    def lookup_transform(self, target_frame, source_frame, time):
        for frame in {target_frame, source_frame} - self._frames:
            if target_frame != source_frame:
                raise LookupException(f'"{frame}" passed to lookupTransform does not exist.')
        above_target, above_source = self._chain(target_frame), self._chain(source_frame)
        if above_target[-1] != above_source[-1]:
            raise ConnectivityException(
                f"Could not find a connection between '{target_frame}' and '{source_frame}'."
            )
        poses = [np.eye(4), np.eye(4)]
        for index, (own, other) in enumerate(
            [(above_target, above_source), (above_source, above_target)]
        ):
            for frame in (frame for frame in own if frame not in other):
                poses[index] = self._at(frame, time.nanoseconds) @ poses[index]
        pose = np.linalg.solve(*poses)
        (x, y, z), turn = pose[:3, 3].tolist(), Rotation.from_matrix(pose[:3, :3]).as_quat()
        rotation = Quaternion(**dict(zip("xyzw", turn.tolist(), strict=True)))
        return TransformStamped(
            transform=Transform(translation=Vector3(x=x, y=y, z=z), rotation=rotation)
        )

    def _sample(self, stamped):
        parent = stamped.header.frame_id.lstrip("/")
        self._frames |= {parent, stamped.child_frame_id.lstrip("/")}
        at, turn = stamped.transform.translation, stamped.transform.rotation
        return parent, np.array([at.x, at.y, at.z]), [turn.x, turn.y, turn.z, turn.w]

    def _chain(self, frame):
        samples = self._samples.get(frame)
        return [frame, *self._chain(samples[max(samples)][0])] if samples else [frame]

    def _at(self, frame, stamp_ns):
        samples, pose = self._samples[frame], np.eye(4)
        if None in samples or not stamp_ns:  # Time zero asks for the newest.
            stamp_ns = max(samples)
        if stamp_ns in samples:
            _, position, turn = samples[stamp_ns]
            rotation = Rotation.from_quat(turn)
        elif not min(samples) < stamp_ns < max(samples):
            raise ExtrapolationException("Lookup would require extrapolation.")
        else:
            before_ns = max(ns for ns in samples if ns < stamp_ns)
            after_ns = min(ns for ns in samples if ns > stamp_ns)
            _, positions, turns = zip(samples[before_ns], samples[after_ns], strict=True)
            share = (stamp_ns - before_ns) / (after_ns - before_ns)
            position = (1 - share) * positions[0] + share * positions[1]
            rotation = Slerp([0, 1], Rotation.from_quat(turns))(share)
        pose[:3, :3], pose[:3, 3] = rotation.as_matrix(), position
        return pose
