"""Show a recording's cameras, rates, skew, coverage, poses and problems, without the network."""

from math import degrees
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import yaml

from fiery_ros.cli import options
from fiery_ros.errors import FieryError
from fiery_ros.parameter_file import read_parameters
from fiery_ros.settings import NODE_NAME, Settings

if TYPE_CHECKING:
    from fiery_ros.replay.survey import Survey


def configure(command: options.Parser) -> None:
    text = "A rosbag2 folder, or a .mcap or .db3 file."
    command.add_argument("bag", type=options.path, help=text)
    options.add_config(command)
    for flag, kind, text in [
        ("--draw", "PNG", "Draw the rig from above, into this new file."),
        ("--write-config", "YAML", "Write the node's parameters for this rig, into this new file."),
    ]:
        command.add_argument(flag, type=options.path, metavar=kind, help=text)


def run(arguments: options.Arguments) -> None:
    for path in filter(None, [arguments.draw, arguments.write_config]):
        if path.exists() or not path.parent.is_dir():
            raise FieryError(f"{path} exists, or its folder does not: give a new file.")
    given = read_parameters(arguments.config) if arguments.config else {}
    settings = Settings.from_parameters(given)
    from fiery_ros.replay.survey import survey

    found = survey(arguments.bag, settings)
    _print(found)
    if arguments.write_config and found.selection.cameras:
        parameters = {NODE_NAME: {"ros__parameters": given | found.settings}}
        arguments.write_config.write_text(yaml.safe_dump(parameters, sort_keys=False))
        print(f"Wrote {arguments.write_config}")
    if arguments.draw and found.cameras:
        _draw(found, arguments.draw)
    if not found.skews_s:
        raise FieryError(found.problems[0])


def _print(found: "Survey") -> None:
    from fiery_ros.preprocess.projection import blind_sectors_deg, width_deg
    from fiery_ros.preprocess.views import PLAIN

    for topics in found.selection.cameras.values():
        facts = []
        if health := found.health.get(topics.image):
            facts.append(f"{health.images} images, {health.lost} lost")
        if rate_hz := found.rates_hz.get(topics.image):
            facts.append(f"{rate_hz:.1f} Hz")
        if camera := found.cameras.get(topics.image):
            lens, (x_m, y_m, z_m) = camera.calibration, camera.base_from_camera[:3, 3].round(2) + 0
            pitch, roll = (round(degrees(a), 1) + 0 for a in (camera.pitch_rad, camera.roll_rad))
            image = found.selection.images.get(topics.image) or lens
            facts += [
                f"{image.width}x{image.height}{', with distortion' if lens.distorts else ''}",
                f"{width_deg(lens):.0f} deg wide",
                f"facing {round(degrees(camera.heading_rad))} deg",
                f"at ({x_m:.2f}, {y_m:.2f}, {z_m:.2f}) m",
                f"pitch {pitch:.1f} deg, roll {roll:.1f} deg",
            ]
        print(f"Camera {topics.image}: {', '.join(facts) or f'with {topics.info}'}")
        if found.last and camera:
            height_m = camera.base_from_camera[2, 3] + found.last.base_height_m
            words = found.treatments.get(topics.image, PLAIN).words
            print(f"  It is {height_m:.2f} m above the ground, and {words}.")
    for topic, reason in found.selection.unused.items():
        print(f"Not used: {topic} {reason}.")
    if not (last := found.last):
        return
    skew = f"{1e3 * median(found.skews_s):.0f} ms, at most {1e3 * max(found.skews_s):.0f} ms"
    print(f"Frames: {len(found.skews_s)}, with a skew of {skew}")
    used = (
        c for name, c in found.cameras.items() if not found.treatments.get(name, PLAIN).is_left_out
    )
    blind = blind_sectors_deg(used)
    sectors = ", ".join(f"{first:.0f} to {first + width:.0f} deg" for first, width in blind)
    covered = f"{1 - sum(width for _, width in blind) / 360:.0%} of the bearings"
    unknown = f". Unknown, to the left from ahead: {sectors}" if blind else ""
    print(f"Coverage: {covered}{unknown}")
    print(f"Poses: {last.base_frame} in {last.odom_frame}, from {last.pose_source}")
    print(f"Ground: {found.ground}")
    print(*(f"Problem: {problem}" for problem in found.problems), sep="\n", end="")
    print("" if found.problems else "No problems found.")


def _draw(found: "Survey", path: Path) -> None:
    from PIL import Image

    from fiery_ros.render.rig import rig_from_above

    Image.fromarray(rig_from_above([*found.cameras.values()])).save(path, "png")
    print(f"Wrote {path}")
