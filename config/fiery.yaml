# For `ros2 launch fiery_ros fiery.launch.py config:=FILE` and `fiery replay --config FILE`.
# These are the defaults. docs/settings.md describes each.
fiery:
  ros__parameters:
    checkpoint: nuscenes
    backend: auto
    precision: auto
    device: auto
    samples: 1
    resample: true

    # Left out or empty, these are found on the graph or in the bag.
    # cameras: [/cam_front/image_raw, /cam_back/image_raw/compressed]
    # camera_infos: [/cam_front/camera_info, /cam_back/camera_info]
    odometry_topic: ""
    odom_frame: ""
    base_frame: ""

    # For a base frame above the ground, where tf has no base_footprint.
    # base_height_m: 0.35
    # No vehicle is reported in the ego's outline. It is written as for Nav2, in quotes.
    # ego_footprint: "[[3.7, 0.9], [3.7, -0.9], [-1, -0.9], [-1, 0.9]]"

    # For cameras that tf lacks: the image's frame_id, metres, and radians as in a URDF.
    # mounts: ["cam_front 1.7 0 1.5 0 0 0", "cam_back 0 0 1.5 0 0 3.1416"]

    pose_timeout_s: 1.0
