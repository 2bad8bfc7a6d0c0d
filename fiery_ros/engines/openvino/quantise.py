"""Turns a model's convolutions to int8, by the ranges that they meet on real inputs.

Each input channel gets a range of its own, and the weights make up for it, as in Xiao et al.'s
SmoothQuant. All between the convolutions, and so each residual sum and GRU state, stays a float.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fiery_ros.engines.openvino.silent import ops, ov, passes

Floats = NDArray[np.float32]

_NARROWEST_SHARE = 1 / 8  # Of the widest channel's range: room for one that was quiet in the bag
_TINY = 1e-20


def quantise(model: ov.Model, calls: Iterable[Sequence[Floats]]) -> None:
    """In place. Each of `calls` is the model's inputs."""
    folding = passes.Manager()
    folding.register_pass(passes.ConstantFolding())
    folding.run_passes(model)
    convolutions = [*filter(_is_worth_it, model.get_ordered_ops())]
    sources = [*dict.fromkeys(node.input_value(0) for node in convolutions)]
    ranges = zip(sources, _ranges(model, sources, calls), strict=True)
    quantised = {source: _quantised(source, *ends) for source, ends in ranges}
    for node in convolutions:
        integers, steps = quantised[node.input_value(0)]
        weights = node.input_value(1).get_node().get_data() * steps
        scales = np.abs(weights).max((1, 2, 3), keepdims=True).clip(_TINY) / 127
        rounded = ops.convert(ops.constant(np.rint(weights / scales).astype(np.int8)), "f32")
        node.input(0).replace_source_output(integers)
        node.input(1).replace_source_output(ops.multiply(rounded, scales).output(0))


def _is_worth_it(node: ov.Node) -> bool:
    """Not a head's last layer, nor one on the latent's 3x3 cells: they cost nothing."""
    return bool(node.get_type_name() == "Convolution" and node.shape[1] > 2 and node.shape[3] > 3)


def _ranges(
    model: ov.Model, sources: Sequence[ov.Output], calls: Iterable[Sequence[Floats]]
) -> Iterator[tuple[Floats, Floats]]:
    """The least and the greatest value of each source's channels, `[1, C, 1, 1]`."""
    ends = [
        reduce(source, [0, 2, 3], keep_dims=True).output(0)
        for source in sources
        for reduce in (ops.reduce_min, ops.reduce_max)
    ]
    watched = ov.Core().compile_model(ov.Model(ends, model.get_parameters()), "CPU")
    seen = [*zip(*(watched([*call]).to_tuple() for call in calls), strict=True)]
    for lows, highs in zip(seen[::2], seen[1::2], strict=True):
        yield np.min(lows, 0), np.max(highs, 0)


def _quantised(source: ov.Output, low: Floats, high: Floats) -> tuple[ov.Output, Floats]:
    """The source in whole numbers, and what one of those stands for in each channel."""
    peaks = np.maximum(-low, high)
    reach = np.sqrt(peaks * peaks.max()).clip(_NARROWEST_SHARE * peaks.max() + _TINY)
    least, most = np.array([-128, 127] if low.min() < 0 else [0, 255], np.float32)
    steps = reach / most
    return ops.fake_quantize(source, least * steps, most * steps, least, most, 256).output(0), steps
