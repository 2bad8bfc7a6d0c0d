"""The authors' stages, exported to OpenVINO as they are: the best plain use of that compiler."""

from collections.abc import Callable
from pathlib import Path

import authors
import numpy as np
import torch

from fiery_ros.engines.openvino.silent import ov


class Encode(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.encoder = model.encoder
        self.encoder.backbone.set_swish(memory_efficient=False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.encoder.depth_layer(self.encoder.get_features(images))


class Forecast(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.rollout, self.decoder = model.future_prediction, model.decoder

    def forward(self, latents: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, ...]:
        states = torch.cat([state[:, None], self.rollout(latents, state)], 1)
        return tuple(self.decoder(states).values())


def load(checkout: Path) -> Callable[[], object]:
    """The baseline's network on one new frame: no JPEG, splat, warp, grouping or message."""
    model, _ = authors.network(checkout, "baseline")
    stages = [
        (Encode(model), [(6, 3, 224, 480)]),
        (model.temporal_model, [(1, 3, 70, 200, 200)]),
        (Forecast(model), [(1, 4, 32, 200, 200), (1, 64, 200, 200)]),
    ]
    core, rng, calls = ov.Core(), np.random.default_rng(0), []
    for stage, shapes in stages:
        arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
        example = tuple(map(torch.from_numpy, arrays))
        with torch.no_grad():
            converted = ov.convert_model(stage.eval(), example_input=example, input=shapes)
        calls.append((core.compile_model(converted, "CPU").create_infer_request(), arrays))
    return lambda: [r.infer(arrays, share_inputs=True, share_outputs=True) for r, arrays in calls]
