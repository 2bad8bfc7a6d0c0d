"""Reads the configuration that wayveai/fiery stores in its checkpoints."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from fiery_ros.geometry import Axis, Grid
from fiery_ros.model.config import FEATURE_STRIDE, ModelConfig
from fiery_ros.model.training_rig import LYFT_RIG, NUSCENES_RIG, TrainingRig

KEYFRAME_INTERVAL_S = {"nuscenes": 0.5, "lyft": 0.2}
BACKBONES = {"efficientnet-b0": "efficientnet_b0", "efficientnet-b4": "efficientnet_b4"}
# By the dataset, and the rows and columns of its images
_RIGS = {("nuscenes", 900, 1600): NUSCENES_RIG, ("lyft", 1080, 1920): LYFT_RIG}


def read_config(
    stored: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> tuple[ModelConfig, TrainingRig]:
    """And the training rig, if it is known. Raises `ValueError` if unsupported.

    Ignores unknown keys and defaults missing ones.
    """
    default = ModelConfig()

    def get(path: str, fallback: Any) -> Any:
        *sections, key = path.split(".")
        section = stored
        for name in sections:
            section = section.get(name, {})
        return section.get(key, fallback)

    def axis(name: str, fallback: Axis) -> Axis:
        bounds = get(f"LIFT.{name}_BOUND", None)
        return Axis(*map(float, bounds)) if bounds else fallback

    def has(fragment: str) -> bool:
        return any(fragment in key for key in tensors)

    scale = get("IMAGE.RESIZE_SCALE", 0.3)
    rows = get("IMAGE.H", get("IMAGE.ORIGINAL_HEIGHT", 900))
    columns = get("IMAGE.W", get("IMAGE.ORIGINAL_WIDTH", 1600))
    image_rows, image_columns = get("IMAGE.FINAL_DIM", default.image_hw)
    dataset = get("DATASET.NAME", "nuscenes")
    subsampled = get("MODEL.SUBSAMPLE", False)
    context_channels = get("MODEL.ENCODER.OUT_CHANNELS", default.context_channels)
    first_temporal = tensors.get("temporal_model.model.0.convolution_paths.2.conv.weight")
    low, high = default.log_sigma_range

    config = ModelConfig(
        resized_hw=(int(rows * scale), int(columns * scale)),
        image_hw=(image_rows, image_columns),
        top_crop_px=get("IMAGE.TOP_CROP", default.top_crop_px),
        grid=Grid(axis("X", default.grid.x), axis("Y", default.grid.y)),
        height=axis("Z", default.height),
        depth=axis("D", default.depth),
        frames=3 if subsampled else get("TIME_RECEPTIVE_FIELD", default.frames),
        future_steps=5 if subsampled else get("N_FUTURE_FRAMES", default.future_steps),
        step_s=KEYFRAME_INTERVAL_S[dataset] * (2 if subsampled else 1),
        backbone=BACKBONES[get("MODEL.ENCODER.NAME", "efficientnet-b4")],
        context_channels=context_channels,
        temporal_channels=get("MODEL.TEMPORAL_MODEL.START_OUT_CHANNELS", default.temporal_channels),
        latent_channels=get("MODEL.DISTRIBUTION.LATENT_DIM", default.latent_channels),
        log_sigma_range=(
            get("MODEL.DISTRIBUTION.MIN_LOG_SIGMA", low),
            get("MODEL.DISTRIBUTION.MAX_LOG_SIGMA", high),
        ),
        gru_blocks=get("MODEL.FUTURE_PRED.N_GRU_BLOCKS", default.gru_blocks),
        bottlenecks_per_gru=get("MODEL.FUTURE_PRED.N_RES_LAYERS", default.bottlenecks_per_gru),
        uses_motion=first_temporal is not None and first_temporal.shape[1] > context_channels,
        pools_globally=get("MODEL.TEMPORAL_MODEL.PYRAMID_POOLING", has("pyramid_pooling")),
        probabilistic=get("PROBABILISTIC.ENABLED", has("present_distribution")),
        predicts_flow=get("INSTANCE_FLOW.ENABLED", has("instance_future_head")),
    )
    _check_geometry(config, tensors)
    return config, _RIGS.get((dataset, rows, columns), TrainingRig())


def _check_geometry(config: ModelConfig, tensors: Mapping[str, Tensor]) -> None:
    """The weights fit a grid of any size, so only these copies can expose a wrong default."""
    grid, depth = config.grid, config.depth
    axes = grid.x, grid.y, config.height
    if grid.x.resolution_m != grid.y.resolution_m or config.height.cells != 1:
        raise ValueError("its grid does not have square cells in one layer")
    rows, columns = (size // FEATURE_STRIDE for size in config.image_hw)
    depths_m = depth.lower_m + depth.resolution_m * torch.arange(config.depth_bins)
    pairs = [
        (tensors["bev_dimension"], [axis.cells for axis in axes]),
        (tensors["bev_resolution"], [axis.resolution_m for axis in axes]),
        (tensors["bev_start_position"], [axis.lower_m + axis.resolution_m / 2 for axis in axes]),
        (tensors["frustum"][..., 2], depths_m.view(-1, 1, 1).expand(-1, rows, columns)),
    ]
    for stored, values in pairs:
        expected = torch.as_tensor(values).float()
        if stored.shape != expected.shape or not torch.allclose(stored.float(), expected):
            raise ValueError("its configuration disagrees with the grid or frustum stored in it")
