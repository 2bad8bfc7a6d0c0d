"""Makes the README's animation of the video that `fiery demo` leaves."""

import argparse
from pathlib import Path

import av

WIDTH_PX, FRAME_MS = 1108, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/demo.webp")
    arguments = parser.parse_args()

    with av.open(arguments.video) as video:
        images = [frame.to_image() for frame in video.decode(video=0)]
    for image in images:
        image.thumbnail((WIDTH_PX, WIDTH_PX))
    first, *others = images
    first.save(arguments.out, append_images=others, save_all=True, duration=FRAME_MS, quality=60)


if __name__ == "__main__":
    main()
