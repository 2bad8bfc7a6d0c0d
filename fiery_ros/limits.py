"""Sizes past which input is refused at once. They lie well above real use: see docs/settings.md."""

CAMERAS = 16
IMAGE_SIDE_PX = 8192
IMAGE_PIXELS = 40_000_000  # 8K has 33 million.
SAMPLES = 64
PATHS = 20_000  # In one call
FOOTPRINT_M = 40, 6
WAITING_IMAGES = 32  # Of one camera, for their frames
WAITING_FRAMES = 64  # For their poses
HISTORY_FRAMES = 256
CHECKPOINT_BYTES = 2_000_000_000
GRID_SIDE_CELLS = 1024


def oversize(width: int, height: int) -> str:
    """What is wrong with an image of this size; empty if nothing is."""
    if max(width, height) <= IMAGE_SIDE_PX and width * height <= IMAGE_PIXELS:
        return ""
    return (
        f"{width}x{height} is past the limit of {IMAGE_SIDE_PX} pixels a side and "
        f"{IMAGE_PIXELS // 10**6} megapixels"
    )
