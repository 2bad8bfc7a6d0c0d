"""Where each of our tensors lies in a wayveai/fiery checkpoint."""

import re
from collections.abc import Mapping

from torch import Tensor

# Stored beside the weights: the grid's description, and the training losses' balance.
_NOT_WEIGHTS = re.compile(r"frustum|bev_\w+|\w+_weight")

_INVERTED_RESIDUAL = {
    "conv_pw": "_expand_conv",
    "bn1": "_bn0",
    "conv_dw": "_depthwise_conv",
    "bn2": "_bn1",
    "se.conv_reduce": "_se_reduce",
    "se.conv_expand": "_se_expand",
    "conv_pwl": "_project_conv",
    "bn3": "_bn2",
}
_SEPARABLE = _INVERTED_RESIDUAL | {"bn1": "_bn1", "conv_pw": "_project_conv", "bn2": "_bn2"}


def _conv_norm(ours: str, conv: str, norm: str) -> dict[str, str]:
    return {f"{ours}.conv": conv, f"{ours}.norm": norm}


def _wrapped(ours: str, theirs: str) -> dict[str, str]:
    return _conv_norm(ours, f"{theirs}.conv", f"{theirs}.norm")


_BOTTLENECK = (
    _conv_norm("narrow", "layers.conv_down_project", "layers.abn_down_project.0")
    | _conv_norm("mix", "layers.conv", "layers.abn.0")
    | _conv_norm("widen", "layers.conv_up_project", "layers.abn_up_project.0")
    | _conv_norm("shortcut", "projection.conv_skip_proj", "projection.bn_skip_proj")
)
_ENCODER = (
    {"stem.0": "backbone._conv_stem", "stem.1": "backbone._bn0", "output": "depth_layer"}
    | _conv_norm("neck.0", "upsampling_layer.conv.0", "upsampling_layer.conv.1")
    | _conv_norm("neck.1", "upsampling_layer.conv.3", "upsampling_layer.conv.4")
)
_TEMPORAL = (
    _wrapped("across_narrow", "convolution_paths.0.0")
    | _wrapped("across", "convolution_paths.0.1")
    | _wrapped("within_narrow", "convolution_paths.1.0")
    | _wrapped("within", "convolution_paths.1.1")
    | _wrapped("pointwise", "convolution_paths.2")
    | _wrapped("pooled", "pyramid_pooling.features.0.conv_bn_relu")
    | _wrapped("merge", "aggregation.0")
    | _conv_norm("shortcut", "projection.0", "projection.1")
)
_GRU = {"update": "conv_update", "reset": "conv_reset"} | _wrapped("proposal", "conv_state_tilde")
_RESIDUAL = (
    _conv_norm("first", "conv1", "bn1")
    | _conv_norm("second", "conv2", "bn2")
    | _conv_norm("shortcut", "downsample.0", "downsample.1")
)
_UP = {"conv": "upsample_layer.1", "norm": "upsample_layer.2"}
_HEAD = _conv_norm("0", "0", "1") | {"1": "3"}

# Our block, their block, and the layers inside it. The first match counts.
_BLOCKS: list[tuple[str, str, Mapping[str, str]]] = [
    (r"encode\.blocks\.(\d+)", r"encoder.backbone._blocks.\1", _INVERTED_RESIDUAL),
    (r"encode", "encoder", _ENCODER),
    (r"temporal\.blocks\.(\d+)", r"temporal_model.model.\1", _TEMPORAL),
    (r"(present|future)\.blocks\.(\d+)", r"\1_distribution.encoder.model.\2", _BOTTLENECK),
    (r"(present|future)", r"\1_distribution", {"output": "last_conv.1"}),
    (
        r".*rollout\.blocks\.(\d+)\.refine\.(\d+)",
        r"future_prediction.res_blocks.\1.\2",
        _BOTTLENECK,
    ),
    (r".*rollout\.blocks\.(\d+)", r"future_prediction.spatial_grus.\1", _GRU),
    *((rf".*down\.{i}\.(\d)", rf"decoder.layer{i + 1}.\1", _RESIDUAL) for i in range(3)),
    *((rf".*up\.{i}", f"decoder.up{3 - i}_skip", _UP) for i in range(3)),
    (r".*heads\.segmentation", "decoder.segmentation_head", _HEAD),
    (r".*heads\.centreness", "decoder.instance_center_head", _HEAD),
    (r".*heads\.offset", "decoder.instance_offset_head", _HEAD),
    (r".*heads\.flow", "decoder.instance_future_head", _HEAD),
    (r".*decoder", "decoder", _conv_norm("stem", "first_conv", "bn1")),
]


def translate(tensors: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A value for every key of `wanted`, our state dict. Raises `ValueError` unless all fits."""
    unused = {key for key in tensors if not _NOT_WEIGHTS.fullmatch(key)}
    translated = {}
    for key, ours in wanted.items():
        name = _official_name(key, wanted)
        if name not in tensors:
            raise ValueError(f"it lacks the tensor {name}")
        tensor = tensors[name]
        # A 3D kernel's time slices become groups of input channels.
        if tensor.dim() == 5 and tensor.numel() == ours.numel():
            tensor = tensor.transpose(1, 2).flatten(1, 2)
        if tensor.shape != ours.shape:
            raise ValueError(f"its tensor {name} has the wrong shape, {[*tensors[name].shape]}")
        if not tensor.isfinite().all():
            raise ValueError(f"its tensor {name} is not finite")
        translated[key] = tensor
        unused.discard(name)
    if unused:
        raise ValueError(f"its tensor {min(unused)} belongs to no layer of the network")
    return translated


def _official_name(key: str, wanted: Mapping[str, Tensor]) -> str:
    for ours, theirs, layers in _BLOCKS:
        if match := re.match(rf"{ours}\.(?P<layer>.+)\.(?P<tensor>\w+)$", key):
            block = key[: match.start("layer")]
            separable = layers is _INVERTED_RESIDUAL and f"{block}bn3.weight" not in wanted
            layer = (_SEPARABLE if separable else layers)[match["layer"]]
            return f"{match.expand(theirs)}.{layer}.{match['tensor']}"
    raise KeyError(key)
