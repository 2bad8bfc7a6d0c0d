"""Writes a rig's readings as the bag that its vehicle would have recorded."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fiery_ros.bags.typestore import new
from fiery_ros.bags.writer import create_bag
from fiery_ros.camera import Camera
from fiery_ros.inputs.drivers import Reading, RigMessages
from fiery_ros.interrupts import uninterrupted


def record(out: Path, cameras: Sequence[Camera], readings: Iterable[Reading]) -> None:
    messages = RigMessages(new, cameras)
    with create_bag(out) as writer:
        for count, (stamp_ns, reading) in enumerate(readings):
            mounts = [] if count else [messages.mounts(stamp_ns)]
            with uninterrupted():
                for topic, message in [*mounts, *messages.of(stamp_ns, reading)]:
                    writer.write(topic, stamp_ns, message)
