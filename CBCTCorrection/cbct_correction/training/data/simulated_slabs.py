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
from cbct_correction.simulation.fast.calibration import mildly_shaded
from cbct_correction.simulation.fast.disease import with_disease
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.patients import random_patients
from cbct_correction.simulation.fast.scanner import SPAN_MM, scan
from cbct_correction.simulation.physics.grid import Grid

_LANES = 4
"""Steps take turns at this many pools, so that up to four workers share the simulation and none repeats it."""
_POOL_BLOCKS = 32
_SIMULATED_DEPTH = 6
_SHORT_STACKS = 0.15
_MULTIPLE = 16

# A slab's channels. The first four are the scan and the truth, without disease and with it.
_HEALTHY, _DISEASED, _DISEASE, _SCANS = slice(0, 2), slice(2, 4), slice(4, 6), slice(0, 4, 2)
_TRUTH, _IN_VIEW, _IS_HUMAN = 1, 6, 7


@dataclass(frozen=True)
class SlabPlan:
    """What a network's pretraining asks of the simulator."""

    voxel_mm: tuple[float, ...]
    depth: int
    """Slices in a slab, 6 at most."""
    thinner: tuple[int, ...] = ()
    """Other depths, which some batches have. They hold more slabs, and so more scanners for the same work."""
    reuse: int = 4
    """A batch of slabs is simulated once in this many steps. Each step cuts and mirrors recent ones anew."""
    twins: bool = False
    """Whether each diseased slab comes a second time without its disease."""
    window: int | None = None
    """The side of a patch in pixels, or None for the whole body."""
    perfect: float = 0.17
    mild: float = 0.22
    """The shares of scans with no shading and with slight shading. Neither kind has streaks."""
    unshaded: float = 0.06
    """The share of the other scans that have streaks but no shading."""


class SimulatedSlabs(Dataset[dict[str, Tensor]]):
    """Item `step` is a whole batch, and depends only on the seed and the step.

    `scan`, `target` and `lesions` are [batch, 1, z, y, x]. The batch starts with its diseased slabs, whose lesions and
    organs `disease` marks. With twins, it ends with the same slabs in health.
    A `first_stage` corrects the shading beforehand, at half the resolution.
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
        self._grid = Grid.centred(_SIMULATED_DEPTH, slice_mm, round(SPAN_MM / pixel_mm), pixel_mm, device)
        self._pools: list[dict[int, list[Tensor]]] = [{} for _ in range(_LANES)]

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self._seed, step])
        slabs = self._some_rescanned(self._cut(self._pool(step), rng), rng)
        ill = (len(slabs) + 2) // 3
        parts = [slabs[:ill, _DISEASED], slabs[ill:, _HEALTHY], *[slabs[:ill, _HEALTHY]] * self._plan.twins]
        scans, targets = torch.cat(parts).split(1, 1)
        disease, lesions = slabs[:ill, _DISEASE], torch.zeros_like(scans)
        lesions[:ill, 0] = 0.3 * disease[:, 0] + 0.15 * disease[:, 1]
        seed = torch.tensor(rng.integers(2**62))
        return {"scan": scans, "target": targets, "lesions": lesions, "disease": disease, "seed": seed}

    def _pool(self, step: int) -> list[Tensor]:
        """The slabs that were simulated last. At the start of a run the pool fills faster."""
        turn, lane = divmod(step, _LANES)
        newest, kept = turn // self._plan.reuse + min(turn, _POOL_BLOCKS // 4), self._pools[lane]
        numbers = range(max(0, newest + 1 - _POOL_BLOCKS), newest + 1)
        self._pools[lane] = {number: kept.get(number) or self._block(lane, number) for number in numbers}
        return [slab for block in self._pools[lane].values() for slab in block]

    @torch.no_grad()
    def _block(self, lane: int, number: int) -> list[Tensor]:
        """One batch of the simulator, each slab trimmed to its tissue."""
        rng = np.random.default_rng([self._seed, number, lane + 1])
        draws = Draws(self._batch_size, self._grid, int(rng.integers(2**62)))
        patients = random_patients(random_bodies(self._cts, draws, rng), draws)
        seen, truth, gain, in_view = scan(patients, self._plan.unshaded, draws)
        disease, is_human = with_disease(truth, draws), patients.is_human.expand_as(truth)
        change, marks = (disease.density - truth) * is_human, (disease.lesions * is_human, disease.organs * is_human)
        channels = [seen, truth, seen + gain * change, truth + change, *marks, in_view, is_human]
        slabs = torch.stack(channels, 1).clamp_(0, CEILING)
        if self._first_stage:
            slabs[:, _SCANS] = _corrected(slabs[:, _SCANS], self._first_stage)
        return [_trimmed(slab, self._plan.window or _MULTIPLE) for slab in slabs]

    def _cut(self, pool: list[Tensor], rng: np.random.Generator) -> Tensor:
        """Windows of one size from random slabs. Whole bodies are chosen alike in size, so that little is padding."""
        depth = int(rng.choice([self._plan.depth, *self._plan.thinner]))
        count = self._batch_size * self._plan.depth // depth
        slabs = [pool[index] for index in rng.integers(len(pool), size=6 * count)]
        if not self._plan.window:
            first = np.array(slabs[0].shape)
            slabs.sort(key=lambda slab: np.abs(first - slab.shape).sum())
        slabs = [slabs[index] for index in rng.permutation(count)]
        sides = [self._plan.window or max(slab.shape[axis] for slab in slabs) for axis in (2, 3)]
        return torch.stack([_window(slab, depth, sides, rng) for slab in slabs])

    def _some_rescanned(self, slabs: Tensor, rng: np.random.Generator) -> Tensor:
        """Perfect and mildly shaded scans cost next to nothing, so each step draws its own."""
        share = self._plan.perfect + self._plan.mild
        chosen = np.flatnonzero(rng.random(len(slabs)) < share).tolist()
        if chosen:
            some = slabs[chosen]
            draws = Draws(len(some), self._grid.resized(some.shape[2:]), int(rng.integers(2**62)))
            is_mild, is_human = draws.chance(self._plan.mild / share), some[:, _IS_HUMAN].amax((1, 2, 3), keepdim=True)
            shading = mildly_shaded(some[:, _TRUTH], is_mild, is_human, draws)
            for channel in range(4)[_SCANS]:
                slabs[chosen, channel] = (shading.apply(some[:, channel + 1]) * some[:, _IN_VIEW].ceil()).clamp_(
                    0, CEILING
                )
        return slabs


def _corrected(scans: Tensor, network: Network) -> Tensor:
    """Both scans of each slab, by the fields of the healthy one."""
    fields = network(functional.avg_pool3d(scans[:, :1], 2))
    fields = functional.interpolate(fields, scale_factor=2, mode="trilinear")
    return network.render(scans, fields).clamp_(max=CEILING)


def _trimmed(slab: Tensor, least: int) -> Tensor:
    """The smallest window that holds the tissue and that a network can take."""
    thick = functional.avg_pool2d(slab[_TRUTH].amax(0, keepdim=True), 5, 1, 2)[0] > 0.5  # bone, but not a couch
    for axis in (2, 3):
        occupied = torch.nonzero(thick.any(3 - axis)).flatten().tolist() or [len(thick) // 2]
        size = max(least, -(-(occupied[-1] + 1 - occupied[0]) // _MULTIPLE) * _MULTIPLE)
        start = np.clip((occupied[0] + occupied[-1] + 1 - size) // 2, 0, slab.shape[axis] - size)
        slab = slab.narrow(axis, int(start), size)
    return slab.clone()


def _window(slab: Tensor, depth: int, sides: list[int], rng: np.random.Generator) -> Tensor:
    """A random part of a larger slab, or a smaller one at a random place in air. Half are mirrored."""
    slices = np.arange(depth)
    if rng.random() < _SHORT_STACKS:  # The tiler pads a short stack by repeating its last slice.
        slices = slices.clip(max=rng.choice([0, 0, 1, 2]))
    slices += rng.integers(_SIMULATED_DEPTH - slices[-1])
    margins: list[int] = []
    for size, wanted in zip(slab.shape[:1:-1], sides[::-1], strict=True):
        before = round(rng.random() * (wanted - size))
        margins += [before, wanted - size - before]
    return functional.pad(slab[:, slices.tolist()], margins).flip([3] * int(rng.integers(2)))
