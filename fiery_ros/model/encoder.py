"""Images to depth logits and context features: the lift of Lift-Splat-Shoot."""

from itertools import chain

import timm
import torch
from torch import Tensor, nn

from fiery_ros.model.config import ModelConfig
from fiery_ros.model.layers import ConvNorm, upsample


class Encoder(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, config: ModelConfig, imagenet: bool = False) -> None:
        super().__init__()
        for name, rgb in [
            ("mean", timm.data.IMAGENET_DEFAULT_MEAN),
            ("deviation", timm.data.IMAGENET_DEFAULT_STD),
        ]:
            self.register_buffer(name, 255 * torch.tensor(rgb).view(3, 1, 1), persistent=False)

        # The weights expect symmetric padding, so not timm's `tf_` models, yet their epsilon.
        backbone = timm.create_model(config.backbone, imagenet, features_only=True, bn_eps=1e-3)
        stride_8, stride_16 = backbone.feature_info.info[2:4]
        self.stem = nn.Sequential(backbone.conv_stem, backbone.bn1)
        self.blocks = nn.Sequential(*chain(*backbone.blocks[: stride_16["stage"]]))
        self.blocks_to_stride_8 = sum(map(len, backbone.blocks[: stride_8["stage"]]))
        neck = config.neck_channels
        self.neck = nn.Sequential(
            ConvNorm(stride_8["num_chs"] + stride_16["num_chs"], neck, 3), ConvNorm(neck, neck, 3)
        )
        self.output = nn.Conv2d(neck, config.depth_bins + config.context_channels, 1)

    def forward(self, rgb: Tensor) -> Tensor:
        """`[N, 3, H, W]`, from 0 to 255, to `[N, depth bins + context channels, H / 8, W / 8]`."""
        x = self.stem(((rgb.float() - self.mean) / self.deviation).to(self.output.weight.dtype))
        for count, block in enumerate(self.blocks, 1):
            x = block(x)
            if count == self.blocks_to_stride_8:
                fine = x
        encoded: Tensor = self.output(self.neck(torch.cat([fine, upsample(x)], 1)))
        return encoded
