"""How the U-Net learns (Rossi et al. 2021)."""

import torch
from torch import Tensor, nn

from cbct_correction.models.networks.base import CEILING
from cbct_correction.models.networks.unet import UNet
from cbct_correction.training import torchrun
from cbct_correction.training.precision import Precision


class UNetRecipe:
    """With `retrain_blocks`, only that many of the deepest blocks change, their batch-norm statistics included."""

    def __init__(self, network: UNet, device: str, learning_rate: float, retrain_blocks: int = 0) -> None:
        self.network = network.to(device).channels_last().requires_grad_(False)
        self._learning = nn.ModuleList(network.deepest(retrain_blocks) if retrain_blocks else [network])
        self._learning.requires_grad_(True)
        self.optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(self._learning.parameters(), learning_rate)]
        self._device, self._precision, self._forward = device, Precision(device), torchrun.shared(network)

    def step(self, batch: dict[str, Tensor], done: float) -> dict[str, float]:
        scan, target, mask = (batch[name].to(self._device) for name in ("scan", "target", "mask"))
        torch.manual_seed(int(batch["seed"]))  # so that a resumed run drops the same units
        self.network.eval()
        self._learning.train()
        with self._precision.autocast:
            drawn = scan + self._forward(scan)[:, :1]
        loss = ((drawn - target).abs() * mask).mean() / CEILING
        self._precision.descend(loss, self.optimizers[0])
        return {"mae": loss.item()}
