"""Runs a network over a volume patch by patch, and averages where patches overlap."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from cbct_correction.progress import Progress, silent

_BATCH_LIMITS = {"cpu": (1 << 17, 1 << 19), "cuda": (1 << 22, 1 << 22)}
"""Pixels in one slice of a batch, and voxels in all. A CPU is fastest when they stay in its cache, a GPU when busy."""


def predict_tiled(
    network: Callable[[Tensor], Tensor],
    volume: Tensor,
    patch_size: Sequence[int],
    overlap: float | Sequence[float],
    blend: str,
    progress: Progress = silent,
) -> Tensor:
    """Maps density [z, y, x] to [channel, z, y, x] through `network`, which takes [batch, 1, *patch_size].

    `overlap` is a share of the patch, for all axes or for each.
    Patches that hold only zeros are skipped, and what no other patch covers is zero. A volume smaller than a
    patch is padded with its last voxels. When GPU memory runs out, the batch is halved.
    """
    shape = volume.shape
    padding = [n for size, patch in zip(shape, patch_size, strict=True) for n in (max(patch - size, 0), 0)]
    volume = functional.pad(volume[None, None], padding[::-1], mode="replicate")[0, 0]
    axes = map(_windows, volume.shape, patch_size, overlap if isinstance(overlap, Sequence) else [overlap] * 3)
    everywhere = list(itertools.product(*axes))
    windows = [window for window in everywhere if volume[window].any()] or everywhere[:1]

    weight = patch_weights(patch_size, blend).to(volume.device)
    total, total_weight = None, torch.zeros_like(volume)
    pixels, voxels = _BATCH_LIMITS[volume.device.type]
    batch_size, done = max(2, min(pixels // weight[0].numel(), voxels // weight.numel())), 0
    while batch := windows[done : done + batch_size]:
        try:
            predictions = network(torch.stack([volume[window] for window in batch])[:, None])
        except torch.cuda.OutOfMemoryError:
            if len(batch) == 1:
                raise
            batch_size = len(batch) // 2
            continue
        if total is None:
            total = volume.new_zeros(predictions.shape[1], *volume.shape)
        for window, prediction in zip(batch, predictions, strict=True):
            total[(slice(None), *window)].addcmul_(prediction.float(), weight)
            total_weight[window] += weight
        done += len(batch)
        progress(done / len(windows), "Estimating the correction")
    assert total is not None
    return total.div_(total_weight.masked_fill_(total_weight == 0, 1))[:, : shape[0], : shape[1], : shape[2]]


def patch_weights(patch_size: Sequence[int], blend: str) -> Tensor:
    """Equal weights, or a Hann window that fades each patch out before its edge."""
    if blend == "uniform":
        return torch.ones(*patch_size)
    z, y, x = (torch.sin((torch.arange(size) + 0.5) * torch.pi / size) ** 2 for size in patch_size)
    return z[:, None, None] * y[:, None] * x


def _windows(size: int, patch: int, overlap: float) -> list[slice]:
    stride = max(1, int(patch * (1 - overlap)))
    return [slice(start, start + patch) for start in (*range(0, size - patch, stride), size - patch)]
