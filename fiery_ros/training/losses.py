"""FIERY's losses, and one on depth for datasets that know it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fiery_ros.datasets.labels import IGNORED
from fiery_ros.model.config import ModelConfig

KL_WEIGHT, DEPTH_WEIGHT = 100.0, 1.0
_VEHICLE_WEIGHT, _HARDEST_SHARE, _DISCOUNT = 2.0, 0.25, 0.95
_BACKGROUND_DEPTH_WEIGHT = 0.05  # Most pixels are not of vehicles.


def head_losses(maps: Tensor, targets: Tensor, config: ModelConfig) -> dict[str, Tensor]:
    """`maps` is the forecast, `[B, S, channels, X, Y]`, and `targets` has `head_targets`."""
    widths = config.head_channels
    heads = dict(zip(widths, maps.split([*widths.values()], 2), strict=True))
    _, centreness, offset, flow = targets.split([1, 1, 2, 2], 2)
    discount = _DISCOUNT ** torch.arange(maps.shape[1], device=maps.device).view(-1, 1, 1, 1)

    entropy = (cross_entropy(maps, targets) * discount[:, 0]).flatten(2)
    hardest = entropy.topk(int(_HARDEST_SHARE * entropy.shape[2]), sorted=False).values
    losses = {
        "segmentation": hardest.mean(),
        "centreness": ((heads["centreness"].sigmoid() - centreness).square() * discount).mean(),
    }
    for name, target in [("offset", offset), ("flow", flow)]:
        if name in heads:
            labelled = target[:, :, :1] != IGNORED
            errors = (heads[name] - target).abs() * (labelled * discount)
            losses[name] = errors.sum() / labelled.sum().clamp(min=1)
    return losses


def cross_entropy(maps: Tensor, targets: Tensor) -> Tensor:
    """`[..., channels, X, Y]` to `[..., X, Y]`. Of two classes, it is that of their difference."""
    logit, is_vehicle = maps[..., 1, :, :] - maps[..., 0, :, :], targets[..., 0, :, :]
    entropy = F.binary_cross_entropy_with_logits(logit, is_vehicle, reduction="none")
    return entropy * (1 + (_VEHICLE_WEIGHT - 1) * is_vehicle)


class Balance(nn.Module):
    """Weighs each head's loss by a learned uncertainty, after Kendall, Gal and Cipolla."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.log_variance = nn.ParameterDict({n: torch.zeros(()) for n in config.head_channels})

    def forward(self, losses: dict[str, Tensor]) -> Tensor:
        terms = []
        for name, loss in losses.items():
            log_variance, factor = self.log_variance[name], 1 if name == "segmentation" else 0.5
            # A loss with no labelled cell would pull its variance down without end.
            terms.append(factor * loss / log_variance.exp() + (loss > 0) * log_variance / 2)
        return torch.stack(terms).sum()


def kl_divergence(future: Tensor, present: Tensor) -> Tensor:
    """Of the future distribution from the present one. Each is `[B, 2, L]`: mean, log deviation."""
    shift, log_ratio = (future - present).unbind(1)
    spread = (2 * log_ratio).exp() + shift.square() / (2 * present[:, 1]).exp()
    return ((spread - 1) / 2 - log_ratio).sum(1).mean()


def depth_loss(logits: Tensor, depth_m: Tensor, is_vehicle: Tensor, config: ModelConfig) -> Tensor:
    """Cross-entropy of `[..., bins]` against the two bins around each true depth.

    The last bin takes all that is farther, or those pixels would land anywhere along their rays.
    """
    axis, last = config.depth, config.depth_bins - 1
    position = ((depth_m - axis.lower_m) / axis.resolution_m).clamp(0, last)[..., None]
    below, log_share = position.long().clamp(max=last - 1), logits.log_softmax(-1)
    hit = log_share.gather(-1, below).lerp(log_share.gather(-1, below + 1), position - below)
    weight = torch.where(is_vehicle, 1, _BACKGROUND_DEPTH_WEIGHT)
    return -(hit[..., 0] * weight).sum() / weight.sum()
