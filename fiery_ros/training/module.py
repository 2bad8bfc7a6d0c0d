"""One training step, on the same modules that every engine runs."""

from collections import deque
from typing import Any

import torch
from lightning.pytorch import LightningModule
from timm.optim import Muon
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from fiery_ros.errors import FieryError
from fiery_ros.model.network import Network
from fiery_ros.model.rollout import Rollout
from fiery_ros.model.stages import Lift
from fiery_ros.model.temporal import TemporalModel
from fiery_ros.model.warp import align
from fiery_ros.training import losses
from fiery_ros.training.batches import STREAMS, Batch
from fiery_ros.training.recipe import BALANCE_LEARNING_RATE, MUON_WEIGHT_DECAY, Recipe


class Training(LightningModule):
    def __init__(self, network: Network, recipe: Recipe, first_step: int) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last).train()
        network.forecast.decodes_steps_together = True  # So that its norms see all steps at once.
        self.balance = losses.Balance(network.config)
        self._config, self._recipe, self._step = network.config, recipe, first_step
        self._splat = Lift(network.encode, network.config).splat
        self._lifted = [deque[Tensor](maxlen=self._config.frames) for _ in range(STREAMS)]

    def configure_optimizers(self) -> Any:
        recipe = self._recipe
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.network.parameters() if p.dim() > 1]},
            {"params": [p for p in self.network.parameters() if p.dim() == 1], "weight_decay": 0},
            {"params": self.balance.parameters(), "lr": BALANCE_LEARNING_RATE, "weight_decay": 0},
        ]
        optimizer = (
            Muon(groups, recipe.learning_rate, MUON_WEIGHT_DECAY, nesterov=True)
            if recipe.optimizer == "muon"
            else torch.optim.Adam(groups, recipe.learning_rate)
        )
        schedule = LambdaLR(optimizer, lambda step: recipe.learning_rate_share(step))
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def on_train_batch_start(self, batch: Batch | FieryError, _: int) -> None:
        if isinstance(batch, FieryError):
            raise batch
        # A norm that serves each time step in turn would learn from statistics of that step,
        # which inference does not have.
        is_settled = self._recipe.norms_are_settled(self._step)
        for part in self.network.modules():
            if isinstance(part, TemporalModel | Rollout) or (
                is_settled and isinstance(part, nn.BatchNorm2d)
            ):
                part.eval()

    def training_step(self, batch: Batch, _: int) -> Tensor:
        config, network, targets = self._config, self.network, batch["targets"]
        lifted = self._lifted[self._step % STREAMS]
        self._step += 1
        with torch.no_grad():
            lifted.extend(self._lift(batch, frame)[1] for frame in range(batch["rgb"].shape[1] - 1))
        encoded, state = self._lift(batch, -1)
        lifted.append(state.detach())
        if "temporal" in config.parts:
            aligned = align([*[*lifted][:-1], state], batch["affines"])
            state = network.temporal(batch["next_from_this"], *aligned)

        logged: dict[str, Tensor] = {}
        total = state.new_zeros((), dtype=torch.float32)
        latent = state.new_zeros(len(state), config.latent_channels)
        if "present" in config.parts:
            labels = targets[:, 1:].flatten(1, 2).to(state, memory_format=torch.channels_last)
            future = network.future(torch.cat([state, labels], 1)).float()
            logged["kl"] = losses.kl_divergence(future, network.present(state).float())
            total = total + losses.KL_WEIGHT * logged["kl"]
            latent = torch.distributions.Normal(future[:, 0], future[:, 1].exp(), False).rsample()
        if "depth_m" in batch:
            logits = encoded[:, :, : config.depth_bins].movedim(2, -1)
            logged["depth"] = losses.depth_loss(
                logits, batch["depth_m"], batch["is_vehicle"], config
            )
            total = total + losses.DEPTH_WEIGHT * logged["depth"]
        maps = network.forecast(state, latent.to(state)).float()
        of_heads = losses.head_losses(maps, targets, config)
        loss: Tensor = total + self.balance(of_heads)

        self.log_dict({f"loss/{name}": value for name, value in (logged | of_heads).items()})
        self.log("loss/total", loss)
        self.log("iou", _iou_percent(maps, targets))
        return loss

    def _lift(self, batch: Batch, frame: int) -> tuple[Tensor, Tensor]:
        rgb = batch["rgb"][:, frame]
        encoded = self.network.encode(rgb.flatten(0, 1).permute(0, 3, 1, 2))
        encoded = encoded.float().unflatten(0, rgb.shape[:2])
        geometry = batch["intrinsics"][:, frame], batch["ego_from_camera"][:, frame]
        return encoded, self._splat(encoded, *geometry)


def _iou_percent(maps: Tensor, targets: Tensor) -> Tensor:
    predicted, true = maps[:, :, 1] > maps[:, :, 0], targets[:, :, 0] > 0
    return 100 * (predicted & true).sum() / (predicted | true).sum().clamp(min=1)
