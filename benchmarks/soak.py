"""Runs the live node on six raw 1600x900 topics at 12 Hz, with a looping clock and dying cameras.

It needs a built workspace, sourced, and a folder other than the checkout: see docs/performance.md.
"""

import argparse
import os
import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from threading import Thread

import numpy as np
import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message

from fiery_ros import message_fields as fields
from fiery_ros.geometry import NS_PER_S, planar_pose
from fiery_ros.inputs.drivers import Jpeg, RigMessages
from fiery_ros.node.adapters import message_class, new
from fiery_ros.sim.drive import START_NS, Drive
from fiery_ros.sim.rig import load_rig

PROFILE = Path(__file__).absolute().parents[1] / "config/fastdds_large_images.xml"
RATE_HZ, LAP_S = 12, 60
# In each lap: from, until, and what happens to one camera, another each lap.
FAULTS = [(10, 15, "dead"), (25, 30, "frozen"), (40, 43, "corrupt")]
FATES = "predicted", "skipped", "without_history", "dropped", "incomplete"


@dataclass
class Seen:
    samples: list[tuple[float, float, float]] = field(default_factory=list)  # Time, GB, latency
    sent_s: dict[int, float] = field(default_factory=dict)  # By stamp
    open_faults: dict[str, tuple[str, float]] = field(default_factory=dict)  # By topic
    delays_s: dict[str, list[float]] = field(default_factory=lambda: {f[2]: [] for f in FAULTS})
    counts: Counter = field(default_factory=Counter)
    is_ready: bool = False


def listen(node, seen: Seen, pid: int) -> None:
    def on_grid(grid) -> None:
        now_s, pages = time.monotonic(), Path(f"/proc/{pid}/statm").read_text().split()[1]
        latency_s = now_s - seen.sent_s[fields.stamp_ns_of(grid)]
        seen.samples.append((now_s, int(pages) * os.sysconf("SC_PAGESIZE") / 1e9, latency_s))

    def on_diagnostics(array) -> None:
        *_, engine, overall = array.status
        seen.is_ready = engine.level == b"\0"
        seen.counts = Counter({pair.key: float(pair.value) for pair in overall.values})
        for status in array.status:
            topic = status.name.rpartition(" ")[2]
            if status.level == b"\2" and topic in seen.open_faults:
                kind, since_s = seen.open_faults.pop(topic)
                seen.delays_s[kind].append(time.monotonic() - since_s)

    for kind, topic, callback in [
        ("nav_msgs/OccupancyGrid", "/fiery/occupancy", on_grid),
        ("diagnostic_msgs/DiagnosticArray", "/diagnostics", on_diagnostics),
    ]:
        node.create_subscription(message_class(kind), topic, callback, 10)


def publish(node, seen: Seen, laps: int) -> int:
    """Returns the number of frames. Images are serialised once, and only restamped."""
    rig = tuple(type(m)(**vars(m) | {"width": 1600, "height": 900}) for m in load_rig())
    drive, publishers = Drive(0, 1, rig), {}

    def publisher(topic: str, kind: type):
        if topic not in publishers:
            qos = QoSProfile(depth=100 if "tf" in topic else 5)
            if topic == "/tf_static":
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            publishers[topic] = node.create_publisher(kind, topic, qos)
        return publishers[topic]

    messages, images = RigMessages(new, drive.cameras), []
    for camera in drive.cameras:
        (info_topic, info), _ = messages.of(START_NS, Jpeg(camera, b""))
        pixels = drive.image(camera, START_NS)
        raw = {
            "header": info.header,
            "width": 1600,
            "height": 900,
            "step": 4800,
            "encoding": "rgb8",
        }
        whole, cut = (
            serialize_message(new("sensor_msgs/Image", data=data.ravel(), **raw))
            for data in (pixels, pixels[:100])
        )
        topic = f"/{camera.name}/image_raw"
        out = publisher(topic, message_class("sensor_msgs/Image"))
        images.append((topic, out, whole, cut, publisher(info_topic, type(info)), info))
    topic, mounts = messages.mounts(START_NS)
    publisher(topic, type(mounts)).publish(mounts)
    tf = publisher("/tf", type(mounts))
    while not (seen.is_ready and all(p.get_subscription_count() for p in publishers.values())):
        time.sleep(0.2)
    time.sleep(1)

    started_s, frames = time.monotonic(), laps * LAP_S * RATE_HZ
    for frame in range(frames):
        lap, time_s = divmod(frame / RATE_HZ, LAP_S)
        for index in np.argsort([mounted.delay_s for mounted in rig]):
            topic, out, whole, cut, info_out, info = images[index]
            delay_s = rig[index].delay_s
            time.sleep(max(started_s + frame / RATE_HZ + delay_s - time.monotonic(), 0))
            stamp_ns = START_NS + round((time_s + delay_s) * NS_PER_S)
            seen.sent_s[stamp_ns] = time.monotonic()
            link = "odom", "base_link", planar_pose(5 * (time_s + delay_s), 0)
            tf.publish(fields.transforms(new, stamp_ns, [link]))
            fault = None
            for from_s, until_s, kind in FAULTS if index == lap % len(rig) else ():
                if from_s <= round(time_s, 3) < until_s:
                    fault = kind
                    if round(time_s, 3) == from_s:
                        seen.open_faults[topic] = kind, time.monotonic()
                    if kind == "frozen":
                        stamp_ns = START_NS + round((from_s - 1 / RATE_HZ + delay_s) * NS_PER_S)
            if fault != "dead":
                data, stamp = cut if fault == "corrupt" else whole, divmod(stamp_ns, NS_PER_S)
                info_out.publish(info)
                out.publish(b"".join([data[:4], np.array(stamp, "<u4"), memoryview(data)[12:]]))
    return frames


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("node", type=Path, help="The installed fiery_node.")
    parser.add_argument("--minutes", type=int, default=20, choices=range(2, 1441), metavar="N")
    parser.add_argument("--checkpoint", default="demo")
    arguments = parser.parse_args()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

    command = [arguments.node, "--ros-args", "-p", f"checkpoint:={arguments.checkpoint}"]
    with subprocess.Popen(command) as process:
        try:
            # For the cameras alone: the node keeps Fast DDS's defaults.
            os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(PROFILE)
            rclpy.init()
            node, seen = rclpy.create_node("soak"), Seen()
            listen(node, seen, process.pid)
            Thread(target=rclpy.spin, args=[node], daemon=True).start()
            frames = publish(node, seen, arguments.minutes)
            time.sleep(3)
        finally:
            process.send_signal(signal.SIGINT)

    # By whole laps, without the first, in which the caches fill.
    times_s, *columns = np.array(seen.samples).T
    laps = (times_s - times_s[0]) // LAP_S
    memory_gb, latency_s = (
        [median(c[laps == lap]) for lap in range(1, arguments.minutes)] for c in columns
    )
    print("GB by minute:", *(f"{gb:.3f}" for gb in memory_gb))
    third = max(len(latency_s) // 3, 1)
    early_s, late_s = median(latency_s[:third]), median(latency_s[-third:])
    counted = {fate: int(seen.counts[fate]) for fate in FATES}
    checks = {
        f"Memory {min(memory_gb):.3f} to {max(memory_gb):.3f} GB": max(memory_gb)
        <= 1.05 * min(memory_gb),
        f"Latency {early_s:.3f} s in the first third, {late_s:.3f} s in the last": late_s
        <= 1.1 * early_s,
        f"{sum(counted.values())} of {frames} frames: {counted}": sum(counted.values()) == frames,
    }
    for kind, delays_s in seen.delays_s.items():
        longest_s = max(delays_s, default=np.inf)
        text = f"{len(delays_s)} {kind} cameras shown, within {longest_s:.2f} s"
        checks[text] = len(delays_s) == arguments.minutes and longest_s <= 1
    for text, holds in checks.items():
        print("ok    " if holds else "FAILS ", text)
    return not all(checks.values())


if __name__ == "__main__":
    raise SystemExit(main())
