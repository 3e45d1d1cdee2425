"""How the res-cycle GAN learns (Harms et al. 2019)."""

import torch
from torch import Tensor, nn

from cbct_correction.models.networks.res_cycle_gan import Discriminator, Generator
from cbct_correction.training import torchrun
from cbct_correction.training.precision import Precision
from cbct_correction.training.recipes.compound_loss import CYCLE, Images, discriminator_loss, generator_losses

_BETAS = (0.5, 0.999)
_UNITS_PER_DENSITY = 10
"""Errors count in units of 100 HU. In the tanh's own range the adversarial term would drown every other."""


class CycleGanRecipe:
    """`to_ct` becomes the model. The other generator and the discriminators live only in the checkpoint."""

    def __init__(
        self, to_ct: Generator, device: str, learning_rate: float, filters: int, trained: bool = False
    ) -> None:
        generators, self._judges = _Generators(to_ct, Generator(filters)), _Discriminators(filters)
        self.network = nn.ModuleDict({"generators": generators, "discriminators": self._judges})
        self.network.to(device, memory_format=torch.channels_last_3d)
        self.optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(part.parameters(), learning_rate, _BETAS) for part in self.network.values()
        ]
        self._generate, self._judge = torchrun.shared(generators), torchrun.shared(self._judges)
        self._device, self._trained = device, trained
        self._precisions = (Precision(device), Precision(device))

    def step(self, batch: dict[str, Tensor], done: float) -> dict[str, float]:
        cbct, ct = (batch[name].to(self._device) for name in ("scan", "target"))
        mask = batch["mask"].to(self._device) if "mask" in batch else torch.ones_like(ct)
        # Real and synthetic images get the same holes, or a discriminator would teach a generator to erase gas.
        self._judges.requires_grad_(False)
        with self._precisions[0].autocast:
            as_ct, cycled_ct, as_cbct, cycled_cbct = self._generate(cbct, ct)
            verdicts = self._judges(as_ct * mask, as_cbct * mask)
        kinds = ((ct, as_ct, cycled_ct), (cbct, as_cbct, cycled_cbct))
        cts, cbcts = (Images(*(image * _UNITS_PER_DENSITY for image in kind)) for kind in kinds)
        # A new second generator changes nothing, so at first the cycle would make a trained one forget all it knows.
        cycle_share = min(max(4 * done - 1, 0), 1) if self._trained else 1
        losses = generator_losses(cts, cbcts, verdicts, mask, CYCLE * cycle_share)
        self._precisions[0].descend(torch.stack(list(losses.values())).sum(), self.optimizers[0])

        self._judges.requires_grad_(True)
        with self._precisions[1].autocast:
            verdicts = self._judge(*(torch.cat([real * mask, drawn.detach() * mask]) for real, drawn, _ in kinds))
        of_real, of_synthetic = map(list, zip(*(verdict.chunk(2) for verdict in verdicts), strict=True))
        losses["discriminators"] = discriminator_loss(of_real, of_synthetic)
        self._precisions[1].descend(losses["discriminators"], self.optimizers[1])
        return {name: loss.item() for name, loss in losses.items()}


class _Generators(nn.Module):
    """One module for both, because DistributedDataParallel expects one call for each backward pass."""

    def __init__(self, to_ct: Generator, to_cbct: Generator) -> None:
        super().__init__()
        self.to_ct, self.to_cbct = to_ct, to_cbct

    def forward(self, cbct: Tensor, ct: Tensor) -> list[Tensor]:
        as_ct, as_cbct = self.to_ct.draw(cbct), self.to_cbct.draw(ct)
        return [as_ct, self.to_ct.draw(as_cbct), as_cbct, self.to_cbct.draw(as_ct)]


class _Discriminators(nn.Module):
    def __init__(self, filters: int) -> None:
        super().__init__()
        self.of_ct, self.of_cbct = Discriminator(filters), Discriminator(filters)

    def forward(self, ct: Tensor, cbct: Tensor) -> list[Tensor]:
        return [self.of_ct(ct), self.of_cbct(cbct)]
