"""An endless, repeatable stream of batches cut from cached pairs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from cbct_correction.models.registry import network_class
from cbct_correction.training.data.cache import LEFT_OUT, CachedPair
from cbct_correction.training.run.plan import TrainingPlan


class Patches(Dataset[dict[str, Tensor]]):
    """Item `step` is this process's part of a batch of [batch, 1, z, y, x], and depends only on the seed and step."""

    def __init__(self, pairs: Sequence[CachedPair], plan: TrainingPlan, rank: int = 0, processes: int = 1) -> None:
        self._pairs, self._plan, self._places = pairs, plan, range(rank, plan.batch_size, processes)

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        streams = [np.random.default_rng([self._plan.seed, step, place]) for place in self._places]
        patches = [self._patch(rng) for rng in streams]
        batch = np.zeros((len(patches), *np.max([patch.shape for patch in patches], 0)), np.float32)
        for padded, patch in zip(batch, patches, strict=True):
            padded[..., : patch.shape[2], : patch.shape[3]] = patch
        batch[:, 2] = batch[:, 2] != LEFT_OUT
        scan, target, mask = (torch.from_numpy(batch[:, [channel]]) for channel in range(3))
        return {"scan": scan, "target": target, "mask": mask, "seed": torch.tensor(streams[0].integers(2**62))}

    def _patch(self, rng: np.random.Generator) -> np.ndarray:
        pair, box = self._pairs[int(rng.integers(len(self._pairs)))], []
        for size, whole, body in zip(self._plan.patch, pair.shape, pair.body, strict=True):
            start = max(min(int(rng.integers(body.start, body.stop)) - size // 2, whole - size), 0)
            box.append(slice(start, start + size) if size else slice(None))
        patch = pair.read(tuple(box))
        if patch.shape[1] < (depth := self._plan.patch[0]):  # as the tiler pads a short stack
            patch = patch[:, np.minimum(np.arange(depth), patch.shape[1] - 1)]
        return network_class(self._plan.network).augmented(patch, rng)
