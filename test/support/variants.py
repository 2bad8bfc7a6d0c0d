"""Other ways to record `drive`. Each takes and returns its records, and means the same."""

from dataclasses import replace

import numpy as np

from fiery_ros import message_fields as fields
from fiery_ros.bags.typestore import new
from fiery_ros.geometry import invert, planar_pose
from support import drive, recorded


def _with_mounts(records, topic, link):
    """`link(camera)` gives each mount as (parent, child, pose)."""
    stamps_ns = {r.logged_ns for r in records} if topic == "/tf" else [records[0].logged_ns]
    mounts = [recorded.tf(topic, s, *map(link, drive.CAMERAS)) for s in sorted(stamps_ns)]
    return sorted(mounts + recorded.without(records, "/tf_static"), key=lambda r: r.logged_ns)


def _with_poses(records, make):
    """`make(stamp_ns, odom_from_base)` gives the record that replaces tf and odometry."""
    return [
        make(r.logged_ns, drive.odom_from_base(r.logged_ns)) if r.topic == "/tf" else r
        for r in recorded.without(records, "/odom")
    ]


def tidy(records):
    return records


def tf_only(records):
    return recorded.without(records, "/odom")


def odometry_only(records):
    return [record for record in records if record.topic != "/tf"]


def a_raw_sensor_as_the_only_odometry(records):
    raw = recorded.odometry(drive.START_NS, np.eye(4), "earth", "antenna", "/gps/odom")
    return [raw, *tf_only(records)]


def odometry_and_a_tf_that_only_pitches(records):
    links = [
        recorded.tf("/tf", r.logged_ns, ("footprint", "base_link", np.eye(4))) for r in records
    ]
    return sorted(links + odometry_only(records), key=lambda record: record.logged_ns)


def compressed_in_the_place_of_the_name(records):
    return [replace(r, topic=r.topic.replace("image_raw/", "")) for r in records]


def odometry_of_another_frame(records):
    base_from_imu = planar_pose(1.2, 0.3, 1.0, 0.8)
    records = _with_poses(
        records,
        lambda s, pose: recorded.odometry(s, pose @ base_from_imu, "odom", "imu", "/ins/fix"),
    )
    return [
        recorded.tf("/tf_static", drive.START_NS, ("imu", "base_link", invert(base_from_imu))),
        *records,
    ]


def other_names_and_moving_mounts(records):
    records = _with_poses(records, lambda s, pose: recorded.tf("/tf", s, ("/map", "/hero", pose)))
    return _with_mounts(records, "/tf", lambda c: ("hero", c.name, c.base_from_camera))


def camera_frames_with_x_forward(records):
    optical_from_body = drive.BODY_FROM_OPTICAL.T
    return _with_mounts(
        records,
        "/tf_static",
        lambda c: ("base_link", c.name, c.base_from_camera @ optical_from_body),
    )


def poses_between_the_images(records):
    stamps_ns = range(records[0].logged_ns - 7_000_000, records[-1].logged_ns + 10**8, 50_000_000)
    poses = [recorded.odometry(stamp_ns, drive.odom_from_base(stamp_ns)) for stamp_ns in stamps_ns]
    return sorted(poses + odometry_only(tf_only(records)), key=lambda record: record.logged_ns)


def poses_after_the_images(records):
    late = [replace(r, logged_ns=r.logged_ns + 250_000_000 * (r.topic == "/tf")) for r in records]
    return sorted(tf_only(late), key=lambda record: record.logged_ns)


def calibration_once_and_last(records):
    infos = {r.topic: r for r in records if "camera_info" in r.topic}
    last = [replace(info, logged_ns=records[-1].logged_ns) for info in infos.values()]
    return recorded.without(records, "camera_info") + last


def log_times_unrelated_to_stamps(records):
    return [replace(record, logged_ns=index) for index, record in enumerate(records)]


def recorded_topic_by_topic(records):
    return log_times_unrelated_to_stamps(sorted(records, key=lambda record: record.topic))


def one_camera_logged_a_minute_late(records):
    return [replace(r, logged_ns=r.logged_ns + 6 * 10**10 * ("cam_4" in r.topic)) for r in records]


def logged_backwards(records):
    return log_times_unrelated_to_stamps(records[::-1])


def logged_in_no_order(records):
    return log_times_unrelated_to_stamps(np.random.default_rng(0).permutation(records))


def mounts_and_poses_on_tf_after_the_images(records):
    records = _with_mounts(records, "/tf", lambda c: ("base_link", c.name, c.base_from_camera))
    return poses_after_the_images(records)


def every_message_twice(records):
    return [record for record in records for _ in range(2)]


def twelve_bits_in_sixteen(records):
    def deepened(image):
        bgr = image.data.reshape(image.height, image.width, 3).astype(np.uint16) << 4
        return recorded.raw_image(bgr, "bgr16", image.header)

    return [
        replace(r, message=deepened(r.message)) if r.topic[-4:] == "_raw" else r for r in records
    ]


def only_pose_stamped_and_a_goal(records):
    goal = recorded.bare_pose(drive.START_NS, np.eye(4), "/goal_pose")
    return [
        goal,
        *_with_poses(records, lambda s, pose: recorded.bare_pose(s, pose, "/ego", "odom")),
    ]


def only_poses_with_covariance(records):
    return _with_poses(records, lambda s, pose: recorded.bare_pose(s, pose, "/ndt", "map", True))


def tf_beside_the_poses_of_something_else(records):
    poses = [recorded.bare_pose(r.logged_ns, np.eye(4), "/dock", "earth") for r in records]
    return sorted(poses + other_names_and_moving_mounts(records), key=lambda r: r.logged_ns)


def frames_with_a_prefix_below_a_map(records):
    def links(stamp_ns, pose):
        drift = "map", "r1/odom", planar_pose(3, 0, 0.2)
        return recorded.tf("/r1/tf", stamp_ns, drift, ("r1/odom", "r1/base_link", pose))

    mounts = [("r1/base_link", c.name, c.base_from_camera) for c in drive.CAMERAS]
    moving = recorded.without(_with_poses(records, links), "/tf_static")
    return [recorded.tf("/r1/tf_static", drive.START_NS, *mounts), *moving]


def with_copy(records, namespace, paint=None, name="image_raw", frame="cam_0", **info):
    """Adds a topic made of cam_0's images. `paint` gives pixels and an encoding for BGR."""
    result = []
    for record in records:
        result.append(record)
        if record.topic == "/cam_0/image_raw":
            header = fields.header(new, record.logged_ns, frame)
            bgr = record.message.data.reshape(90, 160, 3)
            image = recorded.raw_image(*(paint(bgr) if paint else (bgr, "bgr8")), header)
            result += [
                replace(record, topic=f"{namespace}/{name}", message=image),
                replace(
                    record,
                    topic=f"{namespace}/camera_info",
                    message=recorded.camera_info(header, **info),
                ),
            ]
    return result


def grey(bgr):
    return bgr[..., 1].copy(), "mono8"


def mounted(records, frame, mount, parent="base_link"):
    return [recorded.tf("/tf_static", drive.START_NS, (parent, frame, mount)), *records]


def one_lens_under_twenty_names(records):
    records = with_copy(records, "/a/grey", grey, "image_rect")
    records = with_copy(
        records, "/a/small", lambda bgr: (bgr[::2, ::2].copy(), "bgr8"), "image_rect"
    )
    records = with_copy(records, "/cam_0", lambda bgr: (~bgr, "bgr8"), "detections")
    records = mounted(records, "alias", np.eye(4), "cam_0")
    records = with_copy(records, "/a/alias", frame="alias")
    for index in range(16):
        records = with_copy(records, f"/copy_{index}")
    return records


def images_of_other_sensors(records):
    """No name gives them away."""
    ahead = drive.CAMERAS[0].base_from_camera
    for frame, mount in [
        ("a", planar_pose(0.3, 0, 0.1) @ ahead),
        ("b", planar_pose(-6, 0, 0, 1.3) @ ahead),
        ("c", planar_pose(9, 0, np.pi, 1) @ ahead),
        ("d", planar_pose(0, 0, 0, 30) @ ahead),
    ]:
        records = with_copy(
            mounted(records, frame, mount), f"/{frame}", grey if frame == "a" else None, frame=frame
        )
    pole = drive.odom_from_base(drive.START_NS) @ planar_pose(0, 2, 1) @ ahead
    records = with_copy(mounted(records, "e", pole, "odom"), "/e", frame="e")
    records = with_copy(records, "/f", lambda bgr: (bgr[:10], "bgr8"), frame="f", height=10)
    return with_copy(records, "/g", lambda bgr: (bgr[..., 0].astype("f4"), "32FC1"), frame="g")


def _one_info_topic(records, rename):
    return [
        replace(r, topic="/camera_info" if "info" in r.topic else rename(r.topic)) for r in records
    ]


def all_calibrations_on_one_topic_beside_the_images(records):
    return _one_info_topic(records, lambda topic: topic.replace("/image_raw", ""))


def all_calibrations_on_one_topic_elsewhere(records):
    return _one_info_topic(records, lambda topic: topic)


def calibrations_with_a_size_of_zero(records):
    for record in records:
        if "camera_info" in record.topic:
            record.message.width = record.message.height = 0
    return records


SAME = [
    tidy,
    tf_only,
    odometry_only,
    a_raw_sensor_as_the_only_odometry,
    odometry_and_a_tf_that_only_pitches,
    compressed_in_the_place_of_the_name,
    odometry_of_another_frame,
    other_names_and_moving_mounts,
    camera_frames_with_x_forward,
    poses_between_the_images,
    poses_after_the_images,
    calibration_once_and_last,
    log_times_unrelated_to_stamps,
    recorded_topic_by_topic,
    one_camera_logged_a_minute_late,
    mounts_and_poses_on_tf_after_the_images,
    logged_backwards,
    logged_in_no_order,
    every_message_twice,
    calibrations_with_a_size_of_zero,
    one_lens_under_twenty_names,
    images_of_other_sensors,
    all_calibrations_on_one_topic_beside_the_images,
    all_calibrations_on_one_topic_elsewhere,
    only_pose_stamped_and_a_goal,
    only_poses_with_covariance,
    tf_beside_the_poses_of_something_else,
    frames_with_a_prefix_below_a_map,
    twelve_bits_in_sixteen,
]
