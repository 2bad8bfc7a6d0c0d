"""Everything about a network that is not a weight. The defaults are the `nuscenes` checkpoint's."""

import math
from dataclasses import dataclass

from fiery_ros import limits
from fiery_ros.errors import FieryError
from fiery_ros.geometry import Axis, Grid

FEATURE_STRIDE = 8
MOTION_CHANNELS = 6
VEHICLE_ABOVE = 0.5  # A cell's probability


@dataclass(frozen=True)
class ModelConfig:
    # Training images were resized to `resized_hw`; `image_hw` was cut from `top_crop_px` down.
    resized_hw: tuple[int, int] = (270, 480)
    image_hw: tuple[int, int] = (224, 480)
    top_crop_px: int = 46

    grid: Grid = Grid(Axis(-50.0, 50.0, 0.5), Axis(-50.0, 50.0, 0.5))
    height: Axis = Axis(-10.0, 10.0, 20.0)
    depth: Axis = Axis(2.0, 50.0, 1.0)

    frames: int = 3
    future_steps: int = 4
    step_s: float = 0.5

    backbone: str = "efficientnet_b4"
    neck_channels: int = 128
    context_channels: int = 64
    temporal_channels: int = 64
    latent_channels: int = 32
    log_sigma_range: tuple[float, float] = (-5.0, 5.0)
    gru_blocks: int = 3
    bottlenecks_per_gru: int = 3
    decoder_channels: tuple[int, int, int] = (64, 128, 256)

    uses_motion: bool = True
    pools_globally: bool = True
    probabilistic: bool = True
    predicts_flow: bool = True

    def __post_init__(self) -> None:
        """A file of a few bytes can describe a network of any size."""
        widths = self.neck_channels, self.context_channels, self.temporal_channels
        for name, values, least, most in [
            ("grid", self.grid.shape, 8, limits.GRID_SIDE_CELLS),
            ("image", (*self.image_hw, *self.resized_hw), 16, 2048),
            ("depth bins", [self.depth_bins], 2, 256),
            ("frames", [self.frames], 1, 8),
            ("future steps", [self.future_steps], 0, 32),
            ("channels", (*widths, self.latent_channels, *self.decoder_channels), 1, 512),
            ("blocks", (self.gru_blocks, self.bottlenecks_per_gru), 0, 8),
        ]:
            if not all(isinstance(value, int) and least <= value <= most for value in values):
                raise ValueError(f"its {name} of {[*values]} must be from {least} to {most}")

    def check_samples(self, samples: int) -> None:
        if samples > 1 and "present" not in self.parts:
            raise FieryError(
                f"samples is {samples}, but the checkpoint has no distribution over futures: "
                "set it to 1."
            )

    @property
    def depth_bins(self) -> int:
        """Depth is sampled at `lower + i * resolution`, up to but without `upper`."""
        return math.ceil((self.depth.upper_m - self.depth.lower_m) / self.depth.resolution_m)

    @property
    def state_channels(self) -> int:
        return self.temporal_channels if self.frames > 1 else self.context_channels

    @property
    def head_channels(self) -> dict[str, int]:
        flow = {"flow": 2} if self.predicts_flow else {}
        return {"segmentation": 2, "centreness": 1, "offset": 2} | flow

    @property
    def parts(self) -> list[str]:
        """The parts of the network that run at inference, in order."""
        needed = {
            "encode": True,
            "temporal": self.frames > 1,
            "present": self.probabilistic and self.future_steps > 0,
            "forecast": True,
        }
        return [name for name, is_needed in needed.items() if is_needed]


# What `fiery train --model` starts from. The `demo` weights are `compact`.
MODELS = {
    "full": ModelConfig(),
    "full-lyft": ModelConfig(future_steps=5, step_s=0.4),
    "compact": ModelConfig(
        resized_hw=(225, 400),
        image_hw=(96, 400),
        top_crop_px=88,
        grid=Grid(Axis(-26.0, 26.0, 0.5), Axis(-26.0, 26.0, 0.5)),
        depth=Axis(1.0, 33.0, 0.5),
        backbone="mobilenetv4_conv_small",
        neck_channels=64,
        context_channels=16,
        temporal_channels=32,
        latent_channels=8,
        gru_blocks=1,
        bottlenecks_per_gru=1,
        decoder_channels=(48, 64, 96),
        pools_globally=False,
    ),
}
