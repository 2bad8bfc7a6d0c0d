"""Calls a checkout of wayveai/fiery as its own evaluation does."""

import io
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import torch
from PIL import Image
from torchvision.transforms import functional

from parity import cases


def network(checkout: Path, case: str) -> tuple[torch.nn.Module, list[torch.Tensor]]:
    """Their model, and what it takes after the images."""
    sys.path.append(str(checkout))
    from efficientnet_pytorch import EfficientNet
    from fiery.config import get_cfg
    from fiery.models.fiery import Fiery

    stored = cases.checkpoint(case)
    # The checkpoint holds the backbone, so ImageNet's weights need no download.
    with mock.patch.object(EfficientNet, "from_pretrained", EfficientNet.from_name):
        model = Fiery(get_cfg(cfg_dict=stored["hyper_parameters"])).eval()
    model.load_state_dict(
        {k.removeprefix("model."): v for k, v in stored["state_dict"].items()}, False
    )
    window = cases.inputs(model.receptive_field)
    names = "intrinsics", "ego_from_camera", "next_from_this"
    return model, [torch.from_numpy(window[name])[None] for name in names]


def on_gpu(checkout: Path, compiled: bool) -> Callable[[], object]:
    """One pass of their baseline, on images that are there already: eager, or fp16 and compiled."""
    model, geometry = network(checkout, "baseline")
    images = (torch.from_numpy(cases.inputs(3)["images"])[None] - 115.0) / 58
    model, inputs = model.cuda(), [tensor.cuda() for tensor in (images, *geometry)]
    if compiled:
        model.encoder.backbone.set_swish(memory_efficient=False)  # Or it breaks every graph.
        model = torch.compile(model)

    def run() -> object:
        with torch.no_grad(), torch.autocast("cuda", torch.float16, enabled=compiled):
            return model(*inputs)

    return run


def load(checkout: Path, case: str) -> Callable[[Sequence[bytes]], object]:
    """A function from six JPEGs to instance ids and paths. Every past frame gets the same six."""
    model, geometry = network(checkout, case)
    from fiery.utils.geometry import resize_and_crop_image
    from fiery.utils.instance import predict_instance_segmentation_and_trajectories

    frames = model.receptive_field

    def prepare(jpeg: bytes) -> torch.Tensor:
        image = resize_and_crop_image(Image.open(io.BytesIO(jpeg)), (480, 270), (0, 46, 480, 270))
        mean, deviation = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
        return functional.normalize(functional.to_tensor(image), mean, deviation)

    def predict(jpegs: Sequence[bytes]) -> object:
        images = torch.stack([torch.stack([*map(prepare, jpegs)]) for _ in range(frames)])
        with torch.no_grad(), redirect_stdout(io.StringIO()):
            output = model(images[None], *geometry)
            return predict_instance_segmentation_and_trajectories(output, True)

    return predict


def grouping(maps: torch.Tensor) -> Callable[[], object]:
    """Their ids and paths, from a forecast's maps. Call it after `load`."""
    from fiery.utils.instance import predict_instance_segmentation_and_trajectories

    names = "segmentation", "instance_center", "instance_offset", "instance_flow"
    output = dict(zip(names, maps.split([2, 1, 2, 2], 2), strict=True))
    output["instance_center"] = output["instance_center"].sigmoid()
    return lambda: predict_instance_segmentation_and_trajectories(output, True)
