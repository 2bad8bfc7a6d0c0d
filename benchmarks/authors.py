"""Calls a checkout of wayveai/fiery on one window of JPEGs, as its own evaluation does."""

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


def load(checkout: Path, case: str) -> Callable[[Sequence[bytes]], object]:
    """A function from six JPEGs to instance ids and paths. Every past frame gets the same six."""
    sys.path.append(str(checkout))
    from efficientnet_pytorch import EfficientNet
    from fiery.config import get_cfg
    from fiery.models.fiery import Fiery
    from fiery.utils.geometry import resize_and_crop_image
    from fiery.utils.instance import predict_instance_segmentation_and_trajectories

    stored = cases.checkpoint(case)
    # The checkpoint holds the backbone, so ImageNet's weights need no download.
    with mock.patch.object(EfficientNet, "from_pretrained", EfficientNet.from_name):
        model = Fiery(get_cfg(cfg_dict=stored["hyper_parameters"])).eval()
    model.load_state_dict(
        {k.removeprefix("model."): v for k, v in stored["state_dict"].items()}, False
    )
    frames = model.receptive_field
    window = cases.inputs(frames)
    names = "intrinsics", "ego_from_camera", "next_from_this"
    geometry = [torch.from_numpy(window[name])[None] for name in names]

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
