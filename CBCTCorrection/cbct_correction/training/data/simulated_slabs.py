"""An endless, repeatable stream of simulated training batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset

from cbct_correction.models.network import CEILING, Network
from cbct_correction.simulation.fast.anatomy import SourceCT, random_bodies
from cbct_correction.simulation.fast.disease import with_disease
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.patients import random_patients
from cbct_correction.simulation.fast.scanner import SPAN_MM, Mix, scan
from cbct_correction.simulation.physics.grid import Grid

_LANES = 4
"""Steps take turns at this many pools, so that up to four workers share the simulation and none repeats it."""
_POOL_BLOCKS = 24
_LEAST_DEPTH = 6
"""Slices that are simulated together, since scatter and the cone mix them."""
_SHORT_STACKS = 0.2
_MULTIPLE = 16

# The channels of a slab.
_HEALTHY, _DISEASED, _DISEASE = slice(0, 2), slice(2, 4), slice(4, 6)
_SCANS, _TRUTH = slice(0, 4, 2), 1


@dataclass(frozen=True)
class SlabPlan:
    """What a network's pretraining asks of the simulator."""

    voxel_mm: tuple[float, ...]
    depth: int
    reuse: int = 4
    """In how many batches a slab serves on average, cut and mirrored differently. This leaves more time to learn."""
    twins: bool = False
    """Whether each diseased slab comes a second time without its disease."""
    window: int | None = None
    """The side of a patch in pixels, or None for the whole body."""
    mix: tuple[float, ...] = Mix(perfect=0.13, mild=0.25, unshaded=0.05, moderate=0.17)


class SimulatedSlabs(Dataset[dict[str, Tensor]]):
    """Item `step` is a whole batch, and depends only on the seed and the step.

    `scan`, `target` and `lesions` are [batch, 1, z, y, x]. The first half of the `batch_size` slabs are diseased, and
    `disease` marks their lesions and organs. With twins, the same slabs follow at the end without their disease.
    A `first_stage` corrects the scans beforehand, at half their resolution.
    """

    def __init__(
        self,
        cts: Sequence[SourceCT],
        plan: SlabPlan,
        batch_size: int,
        seed: int,
        first_stage: Network | None = None,
        device: str = "cpu",
    ) -> None:
        self._cts, self._plan, self._batch_size, self._seed = cts, plan, batch_size, seed
        self._first_stage = first_stage
        slice_mm, pixel_mm, _ = plan.voxel_mm
        self._grid = Grid.centred(max(plan.depth, _LEAST_DEPTH), slice_mm, round(SPAN_MM / pixel_mm), pixel_mm, device)
        self._pools: list[dict[int, list[Tensor]]] = [{} for _ in range(_LANES)]

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        turn, lane = divmod(step, _LANES)
        newest, kept = turn // self._plan.reuse + min(turn, _POOL_BLOCKS // 4), self._pools[lane]
        numbers = range(max(0, newest + 1 - _POOL_BLOCKS), newest + 1)
        self._pools[lane] = {number: kept.get(number) or self._block(lane, number) for number in numbers}
        pool = [slab for block in self._pools[lane].values() for slab in block]

        rng = np.random.default_rng([self._seed, step])
        slabs, half = self._cut(pool, rng), (self._batch_size + 1) // 2
        parts = [slabs[:half, _DISEASED], slabs[half:, _HEALTHY], *[slabs[:half, _HEALTHY]] * self._plan.twins]
        scans, targets = torch.cat(parts).split(1, 1)
        disease, lesions = slabs[:half, _DISEASE], torch.zeros_like(scans)
        lesions[:half, 0] = 0.3 * disease[:, 0] + 0.15 * disease[:, 1]
        seed = torch.tensor(rng.integers(2**62))
        return {"scan": scans, "target": targets, "lesions": lesions, "disease": disease, "seed": seed}

    @torch.no_grad()
    def _block(self, lane: int, number: int) -> list[Tensor]:
        """One batch of the simulator, each slab trimmed to its tissue."""
        rng = np.random.default_rng([self._seed, number, lane + 1])
        draws = Draws(self._batch_size, self._grid, int(rng.integers(2**62)))
        patients = random_patients(random_bodies(self._cts, draws, rng), draws)
        seen, truth, gain, _ = scan(patients, Mix(*self._plan.mix), draws)
        disease = with_disease(truth, draws)
        change = (disease.density - truth) * patients.is_human
        marks = [weights * patients.is_human for weights in (disease.lesions, disease.organs)]
        slabs = torch.stack([seen, truth, seen + gain * change, truth + change, *marks], 1).clamp_(0, CEILING)
        if self._first_stage:
            slabs[:, _SCANS] = _corrected(slabs[:, _SCANS], self._first_stage)
        return [_trimmed(self._sometimes_short(slab, rng), self._plan.window or _MULTIPLE) for slab in slabs]

    def _sometimes_short(self, slab: Tensor, rng: np.random.Generator) -> Tensor:
        """The tiler pads a short stack by repeating its last slice."""
        if rng.random() >= _SHORT_STACKS:
            return slab
        return slab[:, torch.arange(slab.shape[1]).clamp(max=int(rng.choice([0, 0, 1, 2])))]

    def _cut(self, pool: list[Tensor], rng: np.random.Generator) -> Tensor:
        """Windows of one size from random slabs. Whole bodies are chosen alike in size, so that little is padding."""
        slabs = [pool[index] for index in rng.permutation(len(pool))[: 8 * self._batch_size]]
        if not self._plan.window:
            first = np.array(slabs[0].shape)
            slabs.sort(key=lambda slab: np.abs(first - slab.shape).sum())
        slabs = [slabs[index] for index in rng.permutation(self._batch_size)]
        sides = [self._plan.window or max(slab.shape[axis] for slab in slabs) for axis in (2, 3)]
        shape = (self._plan.depth, *sides)
        return torch.stack([_window(slab, shape, rng).flip([3] * int(rng.integers(2))) for slab in slabs])


def _corrected(scans: Tensor, network: Network) -> Tensor:
    """Both scans of each slab, by the fields of the healthy one."""
    fields = network(functional.avg_pool3d(scans[:, :1], 2))
    fields = functional.interpolate(fields, scale_factor=2, mode="trilinear")
    return network.render(scans, fields).clamp_(max=CEILING)


def _trimmed(slab: Tensor, least: int) -> Tensor:
    """The smallest window that holds the tissue and that a network can take."""
    thick = functional.avg_pool2d(slab[_TRUTH].amax(0, keepdim=True).clamp(max=1), 5, 1, 2)[0] > 0.5  # no couch
    for axis in (2, 3):
        occupied = torch.nonzero(thick.any(3 - axis)).flatten().tolist() or [len(thick) // 2]
        size = max(least, -(-(occupied[-1] + 1 - occupied[0]) // _MULTIPLE) * _MULTIPLE)
        start = np.clip((occupied[0] + occupied[-1] + 1 - size) // 2, 0, slab.shape[axis] - size)
        slab = slab.narrow(axis, int(start), size)
    return slab.clone()


def _window(slab: Tensor, shape: tuple[int, ...], rng: np.random.Generator) -> Tensor:
    """A random part of a larger slab, or a smaller one at a random place in air."""
    margins: list[int] = []
    for size, wanted in zip(slab.shape[:0:-1], shape[::-1], strict=True):
        before = round(rng.random() * (wanted - size))
        margins += [before, wanted - size - before]
    return functional.pad(slab, margins)
