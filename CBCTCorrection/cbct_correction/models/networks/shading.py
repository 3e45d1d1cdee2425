"""The default network. It draws no image: it predicts two smooth fields that rescale the scan's own voxels."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cbct_correction.models.layers import smooth, smooth_along_z, start_by_changing_nothing
from cbct_correction.models.network import CEILING, Network
from cbct_correction.models.phantom_shading import is_phantom, phantom_fields
from cbct_correction.models.presets import PretrainingPreset, TrainingPreset
from cbct_correction.models.recipes.annealing import AnnealedRecipe
from cbct_correction.models.recipes.erasure import erasure_losses
from cbct_correction.models.recipes.recipe import Batch, Losses, Recipe, RecipeSettings

_LUNG, _SOFT = 0.25, 0.75
"""The second field bends the tone curve most at the first density, and not at all above the second."""
_FAT, _MUSCLE = 0.895, 1.047
"""What nearly everybody's fat and muscle read in a calibrated scan."""
_WIDTHS, _LEARNING_RATE = (32, 64, 96, 128), 1.2e-3
_CLEAN_SHARE = 0.125
"""This share of the patches from pairs shows the CT itself, so that the network goes on leaving good scans alone."""
_AIR_WEIGHT, _LESION_WEIGHT = 0.15, 5.0
_GOOD_SCAN, _GOOD_SCAN_WEIGHT = 0.06, 0.5
"""A scan with less mean error counts for more: harming one is the worse fault."""
_UNEVENNESS_WEIGHT, _CURVATURE_WEIGHT = 1.0, 0.15


class ShadingNet(Network):
    """A residual U-Net from density [batch, 1, z, y, x] to the fields [batch, 2, z, y, x] of `render`.

    Its 3D filters are split into one in plane and one across slices. Its main path is not normalised, because
    the absolute level is how it tells a good scan from a bad one.

    Args:
        widths: The channels of each level.
        refine: Whether to look a second time, at the first result.
        revision: From 2 on, it is also shown how far fat and muscle read from their known values, and it takes the end
            slices to go on, so that one slice gives the same as a stack of its copies.
    """

    overlap = (0.5, 0.5, 0.5)
    training_preset = TrainingPreset(
        depth=8,
        from_scratch={
            "steps": 10_000,
            "batch_size": 4,
            "learning_rate": _LEARNING_RATE,
            "filters": _WIDTHS[0],
            "slice_mm": 6.0,
            "spacing_mm": 4.0,
        },
        fine_tuning={"steps": 2000, "learning_rate": 1e-4},  # At its first rate it would forget other scanners.
    )
    pretraining_preset = PretrainingPreset(
        description="Removes shading with a smooth gain field, and keeps the scan's own detail.",
        settings={"widths": _WIDTHS, "refine": True, "revision": 2},
        patch_size=(16, 0, 0),
        steps=25_000,
        batch_size=4,
        learning_rate=_LEARNING_RATE,
        simulation={"depth": 6, "thinner": (1, 1, 2, 2, 3), "reuse": 4, "twins": True},
    )

    def __init__(self, widths: tuple[int, ...] = _WIDTHS, refine: bool = False, revision: int = 1) -> None:
        super().__init__()
        self._refine, self._revision = refine, revision
        block = partial(_Block, beyond_ends="replicate" if revision > 1 else "zeros")
        self.multiple = (1, 2 ** len(widths), 2 ** len(widths))
        self.stem = nn.Conv2d(16 if revision > 1 else 8, widths[0], 4, stride=2, padding=1)
        self.encode = nn.ModuleList(block(width) for width in widths)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.bottom = block(widths[-1])
        self.context = nn.Sequential(
            nn.Linear(sum(widths), 128),
            nn.LayerNorm(128, elementwise_affine=False),
            nn.ReLU(),
            nn.Linear(128, sum(widths)),
        )
        self.up = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths))
        self.decode = nn.ModuleList(block(width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 8, 3, padding=1)
        with torch.no_grad():
            self.context.get_parameter("3.weight").mul_(0.1)
        start_by_changing_nothing(self)

    def forward(self, density: Tensor) -> Tensor:
        fields = self._estimate(density)
        if not self._refine:
            return fields
        # One look under-corrects strong shading. The second is mirrored, so that its errors differ.
        fields = fields + self._estimate(self.render(density, fields).clamp(max=CEILING).flip(4)).flip(4)
        with torch.autocast(density.device.type, enabled=False):
            # Deep in the body, shading is long along the patient and a lesion is not.
            deep = smooth_along_z(smooth((density > 0.1).float(), 12)) ** 8
            return torch.lerp(fields, smooth_along_z(fields), deep)

    def reviewed(self, density: Tensor, fields: Tensor) -> Tensor:
        if self._revision > 1 and is_phantom(density * fields[0].exp()):
            return phantom_fields(density, fields)
        return fields

    def _estimate(self, density: Tensor) -> Tensor:
        batch, _, depth, *_ = density.shape
        full_precision = torch.autocast(density.device.type, enabled=False)
        with full_precision:
            features = _features(density[:, 0], tissue_levels=self._revision > 1)
        body = features[:, :1].contiguous()
        x = self.stem(features)
        levels, summaries = [], []
        for level, block in enumerate(self.encode):
            x = block(self.down[level - 1](x) if level else x, depth)
            body = functional.avg_pool2d(body, 2)
            levels.append(x)
            weights = body.view(batch, 1, -1)
            summaries.append(weights / (weights.sum(2, keepdim=True) + 1) @ _stacks(x, depth).flatten(2).mT)

        # Every level hears about the whole patch, averaged over the body so that surrounding air does not count.
        context = self.context(torch.cat(summaries, 2)).repeat_interleave(depth, 0).mT[..., None]
        contexts = context.split([level.shape[1] for level in levels], 1)
        x = self.bottom(x + contexts[-1], depth)
        for level in reversed(range(len(self.up))):
            x = self.decode[level](self.up[level](x) + levels[level] + contexts[level], depth)

        with full_precision:  # 16 bits would round the gain by several HU
            fields = smooth(functional.pixel_shuffle(self.head(x.float()) / 4, 2), 2)
        return fields.unflatten(0, (batch, depth)).transpose(1, 2)

    @staticmethod
    def factors(fields: Tensor) -> Tensor:
        """The first field is the logarithm of a gain."""
        return torch.cat([fields[:, :1].exp(), fields[:, 1:].mul(2).tanh()], 1)

    @staticmethod
    def render_factors(density: Tensor, factors: Tensor) -> Tensor:
        """The second factor moves lung and air, which scatter fills in and no gain can restore.

        The result rises with the input and leaves zero at zero, so it cannot hold new structure.
        """
        scaled, slope = density * factors[:, :1], _LUNG / (_SOFT - _LUNG)
        low = torch.minimum(scaled, torch.rsub(scaled, _SOFT * slope, alpha=slope)).relu_()
        return torch.addcmul(scaled, low, factors[:, 1:])

    @staticmethod
    def settings_for(size: Mapping[str, int]) -> dict[str, Any]:
        return {"widths": [width * size["filters"] // _WIDTHS[0] for width in _WIDTHS]}

    @staticmethod
    def size_of(settings: Mapping[str, Any]) -> dict[str, int]:
        return {"filters": settings["widths"][0]}

    @staticmethod
    def augmented(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < _CLEAN_SHARE:
            patch[0] = patch[1]
        return Network.augmented(patch, rng)

    def training_recipe(self, settings: RecipeSettings) -> Recipe:
        return ShadingRecipe(self, settings)

    def pretraining_recipe(self, settings: RecipeSettings) -> Recipe:
        self._refine = False  # Both looks use the same weights, which one look teaches in half the time.
        return SimulatedShadingRecipe(self, settings)


class ShadingRecipe(AnnealedRecipe):
    def losses(self, batch: Batch, done: float) -> Losses:
        scan, mask = batch["scan"], batch["mask"]
        return _losses(scan, self.predict(scan), torch.where(mask > 0, batch["target"], scan), batch["lesions"], mask)


class SimulatedShadingRecipe(AnnealedRecipe):
    def losses(self, batch: Batch, done: float) -> Losses:
        ill = len(batch["disease"])
        scan = self._with_second_look(batch["scan"], slice(ill, ill + (len(batch["scan"]) - 2 * ill + 1) // 3))
        fields = self.predict(scan)
        losses = _losses(scan, fields, batch["target"], batch["lesions"], batch["mask"])
        return losses | erasure_losses(ShadingNet, batch, fields, lesion_weight=1.0, organ_weight=0.55)

    @torch.no_grad()
    def _with_second_look(self, scans: Tensor, some: slice) -> Tensor:
        """Corrects some scans beforehand. The network trains in one pass, but will be run on its own result too."""
        scans = scans.clone()
        if len(scans[some]):
            scans[some] = ShadingNet.render(scans[some], self.predict(scans[some])).clamp(max=CEILING)
        return scans


def _losses(scan: Tensor, fields: Tensor, target: Tensor, lesions: Tensor, mask: Tensor) -> Losses:
    """`error` is the weighted mean absolute error in density. `curvature` keeps anatomy out of the fields."""
    body, error = (target > 0.1).float(), ShadingNet.render(scan, fields) - target
    weight = _AIR_WEIGHT * (target > 0) + (1 - _AIR_WEIGHT) * body
    is_good = (((scan - target).abs() - _GOOD_SCAN) * body * mask).sum((2, 3, 4), keepdim=True) < 0
    weight *= (1 + _GOOD_SCAN_WEIGHT * is_good) / (weight.sum((2, 3, 4), keepdim=True) + 100) / len(weight)

    # While the overall level is wrong, the absolute error says nothing about local shading; this term does.
    known = body * mask
    local, regional = (smooth(error * known, passes) / (smooth(known, passes) + 1e-3) for passes in (8, 128))

    # Real shading bends sharply only near the skin and the field's edge.
    deep = functional.avg_pool2d(body[:, 0], 7, 1, 3)[:, None] ** 4
    stiffness = weight * (0.1 + deep) * (1 + _LESION_WEIGHT * lesions)
    bends = [
        (fields.diff(2, axis).abs() * stiffness.narrow(axis, 1, stiffness.shape[axis] - 2)).sum((0, 2, 3, 4))
        for axis in (2, 3, 4)
        if fields.shape[axis] > 2
    ]
    gain_bend, low_bend = torch.stack(bends).sum(0)
    return {
        "error": (error.abs() * weight * mask * (1 + _LESION_WEIGHT * lesions)).sum(),
        "unevenness": _UNEVENNESS_WEIGHT * ((local - regional).abs() * weight * known).sum(),
        "curvature": _CURVATURE_WEIGHT * (gain_bend + 0.2 * low_bend),
    }


class _Block(nn.Module):
    def __init__(self, width: int, beyond_ends: Literal["replicate", "zeros"]) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.across = nn.Conv2d(width, width, (3, 1), padding=(1, 0), padding_mode=beyond_ends)
        self.last = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor, depth: int) -> Tensor:
        mixed = self.across(_stacks(self.first(x).relu_(), depth)).permute(0, 2, 3, 1)
        # Without this normalisation every unit of the coarse levels dies early in training.
        mixed = functional.layer_norm(mixed, mixed.shape[-1:]).relu_()
        return x + self.last(mixed.reshape(len(x), *x.shape[2:], -1).permute(0, 3, 1, 2))


def _stacks(slices: Tensor, depth: int) -> Tensor:
    """[batch * z, channel, y, x] as [batch, channel, z, y * x]. With channels last, this copies nothing."""
    return slices.permute(0, 2, 3, 1).reshape(len(slices) // depth, depth, -1, slices.shape[1]).permute(0, 3, 1, 2)


def _features(density: Tensor, tissue_levels: bool) -> Tensor:
    """The body, the density in several windows, and contrast at three scales, which shading changes less."""
    body, soft, log = (density > 0.3).float(), (density > 0.45).float(), density.clamp(0.2, 2).log()
    nearby = smooth(log * soft, 32) / (smooth(soft, 32) + 1e-3)
    overall = (log * soft).sum((1, 2, 3), keepdim=True) / (soft.sum((1, 2, 3), keepdim=True) + 1)
    contrasts = (6 * (density - 1), 12 * (log - smooth(log, 2)), 6 * (log - nearby), 5 * (log - overall))
    channels = [body, density, 3 * log * body, torch.tanh(8 * density) - body, *(c.tanh() * body for c in contrasts)]
    if tissue_levels:
        fat, muscle = _tissue_level(density - _FAT), _tissue_level(density - _MUSCLE)
        channels += [*fat[:2], *muscle[:2], *(level * body for level in (*fat[2:], *muscle[2:]))]
    return torch.stack(channels, -1).flatten(0, 1).permute(0, 3, 1, 2)


def _tissue_level(excess: Tensor) -> list[Tensor]:
    """Which voxels resemble a tissue, and by how much they exceed it: each, those nearby, and all together.

    The last two are peaks of the histogram, found by mean shift (Comaniciu and Meer 2002).
    """

    def likeness(level: Tensor | float, width: float) -> Tensor:
        return ((excess - level) / width).clamp_(-5, 5).square_().neg_().exp_()

    own = weights = likeness(0, 0.04)
    for _ in range(3):
        overall = (weights * excess).sum((1, 2, 3), keepdim=True) / (weights.sum((1, 2, 3), keepdim=True) + 5)
        weights = likeness(overall, 0.035)
    for _ in range(2):
        total, weight = smooth(torch.stack([weights * excess, weights]).mean(2, keepdim=True), 72)
        nearby = (total + 0.005 * overall) / (weight + 0.005)
        weights = likeness(nearby, 0.03)
    return [own, 75 * excess * own, (30 * nearby).tanh() * 2, (30 * overall).tanh() * 2]
